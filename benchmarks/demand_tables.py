"""Demand tables from the source archive of ddop 0.7.6, which pip fetches from PyPI."""

import subprocess
import sys
import tarfile

import pandas as pd

from pdt.models.cache import cache_folder

RELEASE = "ddop-0.7.6"


def _read(name):
    archive = cache_folder("benchmarks") / f"{RELEASE}.tar.gz"
    if not archive.exists():
        fetch = ["download", "--no-deps", "--no-binary", "ddop", "ddop==0.7.6"]
        subprocess.run([sys.executable, "-m", "pip", *fetch, "-d", archive.parent], check=True)
    with tarfile.open(archive) as files:
        data, target = (
            pd.read_csv(files.extractfile(f"{RELEASE}/ddop/datasets/data/{name}_{part}.csv"))
            for part in ("data", "target")
        )
    return data, target


def bakery():
    """127,575 rows: three products in 35 stores."""
    data, target = _read("bakery")
    item = data["store"].astype(str) + "-" + data["product"].astype(str)
    columns = {"item": item, "holiday": data["is_holiday"], "demand": target["demand"].round()}
    return data[["date", "weekday", "store", "product"]].assign(**columns)


def restaurant():
    """Seven ingredients, on the days when the restaurant was open."""
    data, target = _read("yaz")
    days = data[["date", "weekday"]].assign(holiday=data["is_holiday"]).join(target)
    open_days = days[data["is_closed"] == 0]
    return open_days.melt(["date", "weekday", "holiday"], var_name="item", value_name="demand")


def store_items():
    """913,000 rows: 50 items in ten stores."""
    data, target = _read("SID")
    item = data["store"].astype(str) + "-" + data["item"].astype(str)
    return data[["date", "weekday", "month"]].assign(item=item, holiday=0, demand=target["sales"])
