"""`nd.contrib`'s names for making, reshaping and rearranging arrays."""
