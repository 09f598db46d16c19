/* From a PMID to its row of the metric table. */
#pragma once

#include "metrics/metric.h"
#include "pmda/pcp.h"

/* NULL if it is none of ours. */
static inline const struct metric *metric_with(const pmdaExt *pmda, pmID pmid)
{
    for (int i = 0; i < pmda->e_nmetrics; i++)
        if (pmda->e_metrics[i].m_desc.pmid == pmid)
            return pmda->e_metrics[i].m_user;
    return NULL;
}
