"""A folder for the path of child processes, in which they find `mxnet`."""
