"""A made-up table of property listings, as messy as real exports are."""

import numpy as np
import pandas as pd

from glasswork.core.errors import check_count
from glasswork.core.seeds import generator

_TOWNS = {"Ashford": 1.0, "Brookvale": 1.3, "Carlton": 0.8, "Dunmore": 0.7, "Eastwick": 1.6, "Fairhaven": 1.1}
_SELLERS = {"agency": -0.8, "owner": 0.2, "builder": -0.4, "unverified": 1.3}
_PLAIN = (
    "bright",
    "quiet street",
    "near schools",
    "new kitchen",
    "garden",
    "garage",
    "balcony",
    "good transport",
)
_PUSHY = ("urgent sale", "cash only", "no viewings", "deposit first")


def listings(rows: int = 4000, *, seed: int = 0, labelled: bool = True) -> pd.DataFrame:
    """Synthetic property listings as text cells, of which about one in seven is `junk`.

    The mess is on purpose: an identifier, prices such as "$312,000" with the word "missing" among them,
    month/day/year dates, postal codes with leading zeros, percentages, the level "None", rare levels, a
    constant column and free text. Junk listings tend to be too cheap for their size and town, to have few
    photos and a new or unverified seller, and to press for a quick sale.

    Args:
        rows: How many listings.
        seed: Other seeds give new listings from the same population.
        labelled: False leaves out the target `junk`, whose labels are "yes" and "no".
    """
    check_count("rows", rows)
    stream = generator(seed, "listings")
    town = stream.choice(len(_TOWNS), rows, p=[0.3, 0.22, 0.18, 0.14, 0.1, 0.06])
    seller = stream.choice(len(_SELLERS), rows, p=[0.5, 0.27, 0.11, 0.12])
    area = np.round(stream.lognormal(4.5, 0.35, rows), 1)
    bargain = stream.normal(0, 0.15, rows) + (stream.random(rows) < 0.1) * stream.exponential(0.35, rows)
    price = np.round(3200 * area * np.array(list(_TOWNS.values()))[town] * np.exp(-bargain), -3)
    photos = stream.negative_binomial(3, 0.25, rows)
    account_days = np.round(stream.lognormal(5.5, 1.3, rows))
    replies = np.round(100 * stream.beta(4, 1.5, rows))
    no_price, is_pushy = stream.random(rows) < 0.04, stream.random(rows) < 0.12
    risk = (
        -4.0
        + 4.5 * np.maximum(bargain, 0)
        + 1.3 * np.array(list(_SELLERS.values()))[seller]
        + 3.6 * np.exp(-photos / 4)
        - 0.75 * (np.log1p(account_days) - 5.5)
        - 0.035 * (replies - 70)
        + 1.5 * no_price
        + 2.0 * is_pushy
    )
    is_junk = stream.random(rows) < 1 / (1 + np.exp(-risk))
    listed = pd.Timestamp("2023-01-01") + pd.to_timedelta(stream.integers(0, 730, rows), unit="D")
    phrases = np.array(_PLAIN)[stream.random((rows, len(_PLAIN))).argsort(axis=1)[:, :4]].astype(object)
    phrases[is_pushy, 3] = stream.choice(_PUSHY, int(is_pushy.sum()))
    cells = {
        "listing_id": [f"L{number:07d}" for number in stream.permutation(10 * rows)[:rows]],
        "listed": [
            f"{month}/{day}/{year}"
            for month, day, year in zip(listed.month, listed.day, listed.year, strict=True)
        ],
        "town": np.array(list(_TOWNS))[town],
        "zip": [
            f"{number:05d}" for number in 1200 + 100 * town + np.minimum(stream.geometric(0.3, rows), 40)
        ],
        "price": np.where(no_price, "missing", [f"${amount:,.0f}" for amount in price]),
        "area_m2": np.where(stream.random(rows) < 0.03, "", area.astype(str)),
        "bedrooms": np.clip(np.round(area / 35 + stream.normal(0, 0.6, rows)), 1, 8).astype(int),
        "parking": stream.choice(["None", "Street", "Garage", "?"], rows, p=[0.3, 0.35, 0.3, 0.05]),
        "photos": photos,
        "seller": np.array(list(_SELLERS))[seller],
        "account_days": account_days.astype(int),
        "reply_rate": [f"{share:.0f}%" for share in replies],
        "country": "US",
        "description": [", ".join(words).capitalize() + "." for words in phrases],
        **({"junk": np.where(is_junk, "yes", "no")} if labelled else {}),
    }
    return pd.DataFrame(cells).astype("str")
