/* What one discovery found, as the child hands it to the agent. Both are the same program. */
#pragma once

#include "mad/smp.h"

/* A switch has a record for each port that answered, port 0 first. Others, for each one reached. */
struct found_port {
    struct identity identity;
    struct link link;   /* its state is 0 if the port did not answer */
    uint64_t peer_guid; /* of the node; 0 if none was found */
    uint8_t peer_number;
    char description[DESCRIPTION_SIZE];
};

struct topology {
    uint64_t port_count;
    uint64_t complete; /* every question was answered */
    struct found_port ports[];
};
