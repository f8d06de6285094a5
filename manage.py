#!/usr/bin/env python
from seckill.cli import main

if __name__ == "__main__":
    main()
