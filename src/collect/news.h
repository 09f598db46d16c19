/* Enters what a source has read, and journals what it shows to have changed. The caller holds the
 * lock. */
#pragma once

#include "collect/commons.h"

void news_set_link(struct ledger *ledger, struct port *port, const struct link *link, int64_t now);

enum origin { ORIGIN_UNPROVEN, ORIGIN_PROVEN, ORIGIN_OWN_CLEAR };

struct totals_change news_add_reading(const struct commons *commons, struct port *port,
                                      const struct reading *reading, enum origin origin);
/* With `is_news` false, only takes note. */
void news_set_presence(struct ledger *ledger, struct node *node, bool is_present, bool is_news);
/* Judges everything by what was last read of it. */
void news_review_health(const struct commons *commons);
