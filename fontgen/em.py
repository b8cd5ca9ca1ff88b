"""The em box, in font units with y up. In an image of the em box, row 0 is at `EM_TOP`."""

EM = 1000
EM_TOP = 880
EM_BOTTOM = EM_TOP - EM
EM_CENTER = (EM / 2, EM_TOP - EM / 2)
