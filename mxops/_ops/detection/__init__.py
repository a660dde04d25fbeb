"""Bounding boxes, and the operators of SSD and Faster R-CNN."""
