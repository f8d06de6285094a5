"""Searches every column of every table, and every key and value of Redis."""

import re

READERS = {
    b"hash": lambda redis, key: redis.hgetall(key),
    b"list": lambda redis, key: redis.lrange(key, 0, -1),
    b"set": lambda redis, key: redis.smembers(key),
    b"string": lambda redis, key: redis.get(key),
    b"zset": lambda redis, key: redis.zrange(key, 0, -1),
    b"none": lambda redis, key: None,  # It has just expired.
}
COLUMNS = """
    SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
    WHERE table_schema = current_schema() GROUP BY table_name"""


def columns_with(cursor, pattern):
    found = set()
    cursor.execute(COLUMNS)
    for table, columns in cursor.fetchall():
        matches = ", ".join(f'bool_or("{name}"::text ~ %(pattern)s)' for name in columns)
        cursor.execute(f"SELECT {matches} FROM {table}", {"pattern": pattern})
        row = zip(columns, cursor.fetchone(), strict=True)
        found |= {f"{table}.{name}" for name, has_it in row if has_it}
    return found


def keys_with(redis, pattern):
    return [
        key
        for key in redis.scan_iter(count=1000)
        if re.search(pattern, repr([key, READERS[redis.type(key)](redis, key)]))
    ]
