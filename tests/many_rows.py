"""Lower limits, so that a few thousand rows take the paths of millions."""

from gramian.estimators import low_rank, search_space
from gramian.tuning import space


def lower_row_limits(monkeypatch, many_rows=1000, sample=600, centres=40):
    monkeypatch.setattr(low_rank, "MOST_EXACT_ROWS", 200)
    monkeypatch.setattr(low_rank, "USUAL_CENTRES", centres)
    monkeypatch.setattr(space, "MANY_ROWS", many_rows)
    monkeypatch.setattr(space, "LANDMARK_ROWS", sample)
    monkeypatch.setattr(search_space, "CUBIC", search_space.Sizes(150, 300, 150))
    monkeypatch.setattr(search_space, "ORDINARY", search_space.Sizes(150, float("inf"), 150))
