"""Reading, changing and iterating over pictures. It needs OpenCV, the extra `image`."""
# ruff: noqa: F403

from mxops.image import detection
from mxops.image.detection import *
from mxops.image.image import *

det = detection
