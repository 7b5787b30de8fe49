"""Four digits of 12 x 10 pixels, which the Hopfield, Boltzmann machine and RBM examples learn."""

import numpy as np

SHAPE = (12, 10)
# They overlap little, or Hebb's rule could not keep them apart.
_DRAWING = """
.......... ...####... ########.. ....######
...####... ...####... ########.. ....######
..######.. ...####... ......##.. ....##..##
.###..###. ...####... ......##.. ....##..##
.###..###. ...####... ......##.. ....##..##
.###..###. ...####... ########.. ....######
.###..###. ...####... ########.. ....######
.###..###. ...####... ##........ ........##
.###..###. ...####... ##........ ........##
..######.. ...####... ##........ ........##
...####... ...####... ########.. ....######
.......... ...####... ########.. ....######
"""

_ink = np.array(list("".join(_DRAWING.split()))).reshape(SHAPE[0], 4, SHAPE[1]) == "#"
GLYPHS = _ink.transpose(1, 0, 2).reshape(4, -1).astype(np.uint8)  # a row of 0/1 for each digit
