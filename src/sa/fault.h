/* Why a question to the subnet administrator gave no records. */
#pragma once

#include <glib.h>

/* The codes of SA_FAULT. They are also the exit statuses of pcp ib sa. */
enum sa_fault {
    SA_FAULT_NO_MATCH = 1,
    SA_FAULT_REFUSED,
    SA_FAULT_UNABLE, /* the question could not be put */
    SA_FAULT_NO_MANAGER,
    SA_FAULT_CUT,
};

#define SA_FAULT g_quark_from_static_string("sa-fault")

/* Sets a GError from a format. Its value is false. */
#define sa_fault(error, fault, ...) (g_set_error(error, SA_FAULT, fault, __VA_ARGS__), false)
