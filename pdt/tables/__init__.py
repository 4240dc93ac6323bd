"""Users' tables: files, cells, dates, ids and shards."""
