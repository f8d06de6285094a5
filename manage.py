#!/usr/bin/env python
from seckill.management.cli import main

if __name__ == "__main__":
    main()
