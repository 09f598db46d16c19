/* Links as a graph for Graphviz's dot. */
#pragma once

#include "cli/feed.h"

/* Takes one end of each link. */
void dot_print(const struct feed *feed, const GPtrArray *links);
