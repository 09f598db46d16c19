/* The machinery of a visit: sends its questions, and runs its next step when they have ended. */
#pragma once

#include "collect/site.h"

typedef void errand_handler(struct errand *errand, const struct mad_reply *reply);

/* Runs the steps, up to a NULL, until one fails. The outcome goes to the ledger. */
void visit_run(struct endpoint *endpoint, visit_step *const *steps);
void visit_fail(struct endpoint *endpoint, enum failure failure);
/* Reports the want of an answer to a question. The second also fails the visit. */
void visit_report(const struct endpoint *endpoint, const struct mad_reply *reply,
                  const char *question);
void visit_fail_for(struct endpoint *endpoint, const struct mad_reply *reply, const char *question);

/* An errand to fill in. Steps that have one question at a time use index 0. */
struct errand *errand_for(struct endpoint *endpoint, unsigned index, struct seat *seat);
/* Sends the request that has been written into the errand. */
void errand_send(struct errand *errand, errand_handler *handle);
void errand_send_smp(struct errand *errand, enum smp_attribute attribute, uint8_t port,
                     errand_handler *handle);
