/* A packet from the OpenSM plugin. One that passes the check is entered, as the listener does. */
#include "collect/bulletin.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* libFuzzer hands over a block from malloc(), so it is aligned. */
    const struct message *batch = (const struct message *)data;
    struct commons commons = { .settings = settings_default() };
    const struct journal *journal;

    if (message_check_batch(batch, size, SECONDS(1000000)))
        return 0;
    commons.settings.uses_perfmgr = true;
    commons.ledger = ledger_new(&commons.settings.thresholds);
    commons.keeper = keeper_start(commons.ledger, NULL);
    ledger_node(commons.ledger, 1)->is_present = true;
    for (size_t i = 0; i < size / sizeof(*batch); i++)
        bulletin_enter(&commons, &batch[i]);
    journal = &commons.ledger->journal;
    for (uint64_t number = journal_oldest(journal); number < journal->next; number++)
        fuzz_assert_printable(journal_event(journal, number)->text);
    keeper_stop(commons.keeper);
    ledger_free(commons.ledger);
    return 0;
}
