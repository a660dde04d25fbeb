"""Loggers that put the level, time and place before each message."""

from __future__ import annotations

import logging
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "NOTSET", "WARNING", "getLogger", "get_logger"]

_FORMATTER = logging.Formatter(
    "%(levelname).1s%(asctime)s %(process)d %(pathname)s:%(funcName)s:%(lineno)d] %(message)s",
    datefmt="%m%d %H:%M:%S",
)


def get_logger(
    name: str | None = None,
    filename: str | None = None,
    filemode: str | None = None,
    level: int = WARNING,
) -> logging.Logger:
    """Give a logger, set up on first use to write to a file or to standard error.

    Without a name it is the root logger, which is left as it is.
    """
    logger = logging.getLogger(name)
    if name is not None and all(each.formatter is not _FORMATTER for each in logger.handlers):
        handler = (
            logging.FileHandler(filename, filemode or "a") if filename else logging.StreamHandler()
        )
        handler.setFormatter(_FORMATTER)
        logger.addHandler(handler)
        logger.setLevel(level)
    return logger


getLogger = get_logger
