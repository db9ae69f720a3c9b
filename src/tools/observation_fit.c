#include "tools/observation_fit.h"

#include "base/utf8.h"
#include "tools/observation_text.h"

/* Shown even if the budget cannot be met: a result with no output at all is no use. */
#define LEAST_STREAM_CHARS 80
#define LONGEST_ESCAPE 6       /* \u001f */
#define LIST_OVERHEAD_CHARS 40 /* its name, and the count of what it omits */
#define MAX_FITTINGS 8

static size_t less(size_t budget, size_t spent)
{
    return budget > spent ? budget - spent : 0;
}

static size_t size_of(const cJSON *observation)
{
    cleanup_free char *printed = json_print(observation);

    return utf8_count(printed, strlen(printed));
}

/* Gives each stream what it needs, as far as that leaves the others an equal share. */
static void share_out(const size_t needs[STREAM_COUNT], size_t budget, size_t shares[STREAM_COUNT])
{
    bool is_served[STREAM_COUNT] = { 0 };

    for (size_t left = STREAM_COUNT; left > 0; left--) {
        size_t least = STREAM_COUNT;

        for (size_t i = 0; i < STREAM_COUNT; i++)
            if (!is_served[i] && (least == STREAM_COUNT || needs[i] < needs[least]))
                least = i;
        is_served[least] = true;
        shares[least] = MIN(needs[least], budget / left);
        budget -= shares[least];
    }
}

static void add_truncation(cJSON *observation, enum stream stream, const struct excerpt *excerpt)
{
    cJSON *all =
        json_get(observation, "truncated") ?: cJSON_AddObjectToObject(observation, "truncated");
    cJSON *entry = cJSON_AddObjectToObject(all, stream_name(stream));

    cJSON_AddNumberToObject(entry, "total_bytes", (double)excerpt->total_bytes);
    cJSON_AddNumberToObject(entry, "total_lines", (double)excerpt->total_lines);

    cJSON *ranges = cJSON_AddArrayToObject(entry, "omitted_lines");
    for (size_t i = 0; i < excerpt->omitted_count; i++) {
        const double ends[] = { (double)excerpt->omitted[i].first,
                                (double)excerpt->omitted[i].last };

        cJSON_AddItemToArray(ranges, cJSON_CreateDoubleArray(ends, 2));
    }
}

static void add_stream(cJSON *observation, const struct toolbox *toolbox, const struct run *run,
                       enum stream stream, uint64_t since, size_t budget)
{
    cleanup(excerpt_done) struct excerpt excerpt = { 0 };
    bool is_default = stream == STREAM_STDOUT;
    cleanup_free char *how =
        xasprintf("read_output run=%s%s%s", run->id,
                  is_default ? "" : " stream=", is_default ? "" : stream_name(stream));
    cJSON *holder = stream == STREAM_TRACEBACK ? json_get(observation, "error") : observation;

    if (!holder)
        return;
    output_excerpt(run->streams[stream], since, budget, toolbox->options.single_call ? NULL : how,
                   &excerpt);
    json_set_string(holder, stream_name(stream), buf_str(&excerpt.text));
    if (excerpt.truncated)
        add_truncation(observation, stream, &excerpt);
}

struct demand demand_of(const struct run *run, const struct run_cursor *cursor, size_t budget)
{
    struct demand demand = { .since = { cursor->out, cursor->err } };

    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        demand.chars[stream] = output_count(run->streams[stream], demand.since[stream],
                                            MAX(budget, LEAST_STREAM_CHARS) + 1);
        demand.total += demand.chars[stream];
    }
    return demand;
}

/* The streams get what the rest leaves. What they then take is known only once they are escaped as
 * JSON and their cuts are listed, so an excess is taken off and they are cut again. */
void fit_streams(cJSON *observation, const struct toolbox *toolbox, const struct run *run,
                 const struct demand *demand, size_t budget)
{
    size_t rest = size_of(observation) + OBSERVATION_TEXT_EXCESS, shares[STREAM_COUNT];
    size_t room = MAX(less(budget, rest), LEAST_STREAM_CHARS), given = MIN(room, demand->total);

    for (int attempt = 0; attempt < MAX_FITTINGS; attempt++) {
        cJSON_DeleteItemFromObjectCaseSensitive(observation, "truncated");
        share_out(demand->chars, given, shares);
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
            if (demand->chars[stream])
                add_stream(observation, toolbox, run, stream, demand->since[stream],
                           shares[stream]);
        if (demand->total * LONGEST_ESCAPE < room || given <= LEAST_STREAM_CHARS)
            return;

        size_t taken = size_of(observation) + OBSERVATION_TEXT_EXCESS - rest;
        if (taken <= room)
            return;
        /* With a margin that grows, since the cost is not quite in proportion. */
        given = MAX(given * room / taken * (99 - 4 * attempt) / 100, LEAST_STREAM_CHARS);
    }
}

size_t fit_list(const cJSON *observation, const struct demand *demand, size_t budget)
{
    size_t left =
        less(budget, size_of(observation) + OBSERVATION_TEXT_EXCESS + LIST_OVERHEAD_CHARS);

    return MAX(left / 2, less(left, demand->total));
}
