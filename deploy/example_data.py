"""Put a day's simulated answers, and some labels, where deploy/job.toml looks for them."""

import time

import fsspec
import numpy as np
import pandas as pd

import dcomp

s3 = fsspec.filesystem("s3")
for attempts_left in reversed(range(30)):
    try:
        s3.makedirs("dcomp", exist_ok=True)
        break
    except Exception:
        # The S3 server may still be starting.
        if not attempts_left:
            raise
        time.sleep(2)

groups = np.arange(90) % 3
points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(90, 3)) + 8 * np.eye(3)[groups])
day = len(s3.glob("dcomp/incoming/*.csv"))
answers = points.sample("triplet", 80_000, flip=0.1, random_state=day)
answers.to_frame().compute().to_csv(f"s3://dcomp/incoming/day-{day}.csv", index=False)
pd.DataFrame({"item": range(60), "label": groups[:60]}).to_csv("s3://dcomp/labels.csv", index=False)
print(f"Wrote s3://dcomp/incoming/day-{day}.csv")
