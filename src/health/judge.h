/* Turns what is known of ports into findings. The caller holds the ledger's lock. */
#pragma once

#include "health/finding.h"
#include "model/ledger.h"

/* What a judgement rests on. */
struct evidence {
    const struct ledger *ledger;
    const struct rules *rules;
    const struct horizon *ports, *fabric;
    int64_t now;
    bool wants_fabric;
};

/* Of a subject of the port or the fabric domain. */
void judge_port(const struct evidence *evidence, enum domain domain, const void *subject,
                struct judgement *judgement);

void judge_manager(const struct evidence *evidence, const struct manager *manager,
                   struct judgement *judgement);

/* False for a saved fabric port that may yet be discovered. The host's finding covers those. */
bool judge_knows_fabric_port(const struct ledger *ledger, const struct port *port);

struct census {
    unsigned at_level[LEVEL_COUNT];
    unsigned ports, active;
};

struct census judge_domain(const struct evidence *evidence, enum domain domain);
/* The findings that belong to no one port. The level is the worst of these and of all ports. */
void judge_host(const struct evidence *evidence, const struct census *censuses,
                struct judgement *judgement);
