from collections.abc import Iterable

from examples.papers import guo_chen_li, ouyang_sethi, skew
from examples.papers.claim import Claim
from examples.papers.data import OILS, read_table, reference_file


def show(claims: Iterable[Claim]) -> None:
    for subject, paper, ours, reproduced in claims:
        verdict = "reproduced" if reproduced else "NOT reproduced"
        print(f"{subject}: {verdict}\n    paper  {paper}\n    ours   {ours}", flush=True)


print("Ouyang & Sethi (2007). The oils' labels are for k = 4, 3 and 2.\n")
show(ouyang_sethi.oils(read_table(OILS)))
for name, experiment in (
    ("fish.csv", ouyang_sethi.fish),
    ("china_temperature.csv", ouyang_sethi.temperatures),
):
    if path := reference_file(name):
        show(experiment(read_table(path)))
    else:
        print(f"Not run: SPANWISE_REFERENCE_DATA names no folder that holds {name}.")
print("\nGuo, Chen & Li (2013)\n")
show(guo_chen_li.example())
show(guo_chen_li.simulation())
show(skew.simulation())
