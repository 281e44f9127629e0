from typing import NamedTuple


class Claim(NamedTuple):
    subject: str
    paper: str
    ours: str
    reproduced: bool
