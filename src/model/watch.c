#include "model/watch.h"

void listing_clear(struct listing *listing)
{
    g_free(listing->name);
    g_free(listing->via_device);
}

struct watch *watch_new(const struct listing *listing, int timeout_ms)
{
    struct watch *watch = g_new0(struct watch, 1);

    watch->listing = *listing;
    watch->listing.name = g_strdup(listing->name);
    watch->listing.via_device = g_strdup(listing->via_device);
    watch->timeout_ms = timeout_ms;
    return watch;
}

void watch_free(struct watch *watch)
{
    listing_clear(&watch->listing);
    g_free(watch);
}
