"""The views of a test image whose probabilities are averaged."""

from typing import NamedTuple

from ferjax.errors import unknown_name


class Views(NamedTuple):
    shifts: tuple[tuple[int, int], ...]  # (down, right), in 48ths of the face's side
    mirror: bool  # whether each shifted image is also shown mirrored


# A model crops its own input centrally. For one that keeps 44 of 48 pixels, a shift of 2 selects a corner exactly.
VIEWS = {
    "single": Views(((0, 0),), mirror=False),
    "mirror": Views(((0, 0),), mirror=True),
    "ten_crop": Views(((0, 0), (-2, -2), (-2, 2), (2, -2), (2, 2)), mirror=True),
}


def check_views(name: str) -> None:
    if name not in VIEWS:
        raise unknown_name("views", name, VIEWS)
