/*
 * GLib builds its mutexes and conditions on futexes, which ThreadSanitizer cannot see. Linked into
 * the agent, these take their place, for GLib's own use too, and are made of POSIX threads'.
 */
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <stdlib.h>

/* GLib's need no initialisation, and nor do zeroed ones of glibc's. */
static void *made_on_demand(gpointer *slot, size_t size)
{
    void *object = __atomic_load_n(slot, __ATOMIC_ACQUIRE), *fresh;

    if (object)
        return object;
    fresh = calloc(1, size);
    if (__atomic_compare_exchange_n(slot, &object, fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    free(fresh);
    return object;
}

static pthread_mutex_t *mutex_of(GMutex *mutex)
{
    return made_on_demand(&mutex->p, sizeof(pthread_mutex_t));
}

static pthread_cond_t *cond_of(GCond *cond)
{
    return made_on_demand(&cond->p, sizeof(pthread_cond_t));
}

void g_mutex_init(GMutex *mutex)
{
    mutex->p = NULL;
}

void g_mutex_clear(GMutex *mutex)
{
    pthread_mutex_destroy(mutex_of(mutex));
    free(mutex->p);
}

void g_mutex_lock(GMutex *mutex)
{
    pthread_mutex_lock(mutex_of(mutex));
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    return pthread_mutex_trylock(mutex_of(mutex)) == 0;
}

void g_mutex_unlock(GMutex *mutex)
{
    pthread_mutex_unlock(mutex_of(mutex));
}

void g_cond_init(GCond *cond)
{
    cond->p = NULL;
}

void g_cond_clear(GCond *cond)
{
    pthread_cond_destroy(cond_of(cond));
    free(cond->p);
}

void g_cond_signal(GCond *cond)
{
    pthread_cond_signal(cond_of(cond));
}

void g_cond_broadcast(GCond *cond)
{
    pthread_cond_broadcast(cond_of(cond));
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    pthread_cond_wait(cond_of(cond), mutex_of(mutex));
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    struct timespec end = { end_time / G_USEC_PER_SEC, end_time % G_USEC_PER_SEC * 1000 };

    return pthread_cond_clockwait(cond_of(cond), mutex_of(mutex), CLOCK_MONOTONIC, &end) !=
           ETIMEDOUT;
}
