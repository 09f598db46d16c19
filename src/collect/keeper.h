/* Keeps the ledger on disk, from a thread of its own so that a slow disk delays no sweep. */
#pragma once

#include "model/ledger.h"

struct keeper;

/*
 * Loads the file, or sets it aside if it is damaged. With no path, every save fails. Both are
 * called without the ledger's lock.
 */
struct keeper *keeper_start(struct ledger *ledger, const char *path);
/* Saves whatever is unsaved. */
void keeper_stop(struct keeper *keeper);

/* The caller of everything below holds the ledger's lock. */

/* Starts a save of the ledger as it is now. Returns a ticket for keeper_state(). */
uint64_t keeper_save_now(struct keeper *keeper);
/* Saves now, but at most once a minute. */
void keeper_save_soon(struct keeper *keeper);
/* Saves within a second. Returns a ticket too, which is 0 if there is no file. */
uint64_t keeper_save_shortly(struct keeper *keeper);
/* Saves within ten minutes. */
void keeper_save_later(struct keeper *keeper);
/* Saves as soon as a change of totals deserves. */
void keeper_note_change(struct keeper *keeper, struct totals_change change);
enum save_state keeper_state(const struct keeper *keeper, uint64_t ticket);
/* Waits for the saves that have been started. */
void keeper_wait(struct keeper *keeper, int64_t deadline);
