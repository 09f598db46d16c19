/*
 * ibsim carries one MAD of a table and drops the rest. If the directory $RIG_CONTROL.rmpp exists, a
 * shimmed subnet manager leaves each whole table there, and a shimmed client takes it when that MAD
 * arrives. A file "statuses" in it refuses one table for each 16-bit status, from the last.
 */
#pragma once

#include <infiniband/umad.h>

void rmpp_set_up(const char *control_path);
/* A client that asks for no version gets only the first segment. */
void rmpp_register(int version);
/* Returns how much of a reply to send through ibsim. */
int rmpp_send(uint8_t *mad, int size);
/* Returns the size of the whole message. If `room` is less, the rest is kept for another call. */
int rmpp_receive(ib_user_mad_t *umad, int size, int room);
