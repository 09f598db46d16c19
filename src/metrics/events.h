/* The items of the event stream and of its records' parameters, in CLUSTER_EVENTS. */
#pragma once

enum event_item {
    ITEM_RECORDS,
    ITEM_KIND,
    ITEM_NODE,
    ITEM_GUID,
    ITEM_PORT,
    ITEM_TEXT,
    ITEM_COUNTS,
    ITEM_DROPPED,
};
