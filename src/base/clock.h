#pragma once

#include <stdint.h>
#include <time.h>

/* Wraps around for the far dates that utimensat() can set. */
static inline int64_t timespec_ns(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline struct timespec timespec_of_ns(int64_t ns)
{
    int64_t fraction = (ns % 1000000000 + 1000000000) % 1000000000;

    return (struct timespec){ ns / 1000000000 - (ns % 1000000000 < 0), fraction };
}

static inline int64_t timespec_us(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Monotonic, with the fraction that libuv's clock drops. */
static inline double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Since 1970. */
static inline int64_t wall_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return timespec_ns(now);
}

static inline uint64_t wall_clock_us(void)
{
    return (uint64_t)wall_clock_ns() / 1000;
}

/* As "2001-02-03T04:05:06Z", or "" if there is no such year. Use as utc_text(when).text. */
static inline struct utc_text {
    char text[32];
} utc_text(time_t when)
{
    struct utc_text utc = { "" };
    struct tm parts;

    if (gmtime_r(&when, &parts))
        strftime(utc.text, sizeof utc.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return utc;
}
