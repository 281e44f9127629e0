"""Prints examples/stations.csv: invented minima and maxima of nine stations in three climates."""

from datetime import date, timedelta

import numpy as np

# The mean temperature, half its swing over the year, and half its swing over a day.
CLIMATES = {"Coast": (14, 4, 3), "Inland": (18, 11, 8), "Summit": (0, 8, 4)}
DAYS = [date(2022, 1, 1) + timedelta(day) for day in range(0, 3 * 365, 5)]

random = np.random.default_rng(0)
print("station,date,tmin,tmax")
for climate, (level, swing, daily) in CLIMATES.items():
    for number in (1, 2, 3):
        own_level = level + random.normal(0, 1)
        for day in DAYS:
            if number == 2 and (day.year, day.month) == (2023, 7):
                continue  # a month with no readings
            mean = own_level - swing * np.cos(day.timetuple().tm_yday / 58) + random.normal(0, 2)
            reach = daily * random.uniform(0.7, 1.3)
            print(f"{climate} {number},{day},{mean - reach:.1f},{mean + reach:.1f}")
