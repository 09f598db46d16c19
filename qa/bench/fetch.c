/*
 * Times pmFetch. Prints the median in milliseconds, and the fewest values that a fetch gave.
 *
 * usage: fetch HOST ROUNDS PAUSE-MS METRIC...
 */
#include <glib.h>
#include <pcp/pmapi.h>

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void check(int status)
{
    if (status < 0) {
        fprintf(stderr, "fetch: %s\n", pmErrStr(status));
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    int metrics = argc - 4, fewest = INT_MAX;
    size_t rounds = argc > 4 ? strtoul(argv[2], NULL, 10) : 0;
    pmID pmids[argc];
    int64_t times[rounds + 1];

    if (!rounds)
        return EXIT_FAILURE;
    check(pmNewContext(PM_CONTEXT_HOST, argv[1]));
    check(pmLookupName(metrics, (const char **)argv + 4, pmids));
    for (size_t round = 0; round < rounds; round++) {
        pmResult *result;
        int values = 0;

        g_usleep(strtoul(argv[3], NULL, 10) * 1000);
        times[round] = g_get_monotonic_time();
        check(pmFetch(metrics, pmids, &result));
        times[round] = g_get_monotonic_time() - times[round];
        for (int i = 0; i < result->numpmid; i++)
            values += MAX(result->vset[i]->numval, 0);
        fewest = MIN(fewest, values);
        pmFreeResult(result);
    }
    qsort(times, rounds, sizeof(*times), compare);
    printf("%.3f %d\n", (double)times[rounds >> 1] / 1000, fewest);
    return EXIT_SUCCESS;
}
