#include "output/clean.h"

#include "base/utf8.h"
#include "output/lanes.h"
#include "output/redraw.h"

/* ECMA-48's names. Those from 0x80 up count only as characters: a lone such byte is bad UTF-8. */
enum {
    BEL = 0x07,
    SO = 0x0e,
    SI = 0x0f,
    ESC = 0x1b,
    DEL = 0x7f,
    DCS = 0x90,
    SOS = 0x98,
    CSI = 0x9b,
    ST = 0x9c,
    OSC = 0x9d,
    PM = 0x9e,
    APC = 0x9f,
    OTHER = 0xa0, /* stands for every later character */
};

static bool is_control(unsigned code)
{
    return code < ' ' || (code >= DEL && code < OTHER);
}

static unsigned code_of(const char *character)
{
    unsigned char lead = character[0];

    return lead < 0x80 ? lead : lead == 0xc2 ? MIN((unsigned char)character[1], OTHER) : OTHER;
}

static bool is_plain_ascii(unsigned char byte)
{
    return (byte >= ' ' && byte < DEL) || byte == '\n' || byte == '\t';
}

static size_t plain_ascii_span(const char *bytes, size_t len)
{
    size_t at = 0;

    for (; len - at >= sizeof(lanes); at += sizeof(lanes)) {
        lanes some = lanes_load(bytes + at);
        size_t plain =
            lanes_first(((some < ' ') & (some != '\n') & (some != '\t')) | (some == DEL));

        if (plain < sizeof(lanes))
            return at + plain;
    }
    while (at < len && is_plain_ascii(bytes[at]))
        at++;
    return at;
}

/* How many bytes at the start need no cleaning. */
static size_t plain_span(const char *bytes, size_t len)
{
    size_t at = 0;

    while (at < len) {
        if (is_plain_ascii(bytes[at])) {
            at += plain_ascii_span(bytes + at, len - at);
            continue;
        }
        int char_len = (unsigned char)bytes[at] < 0x80 ? 0 : utf8_char_len(bytes + at, len - at);
        if (char_len <= 0 || code_of(bytes + at) != OTHER)
            break;
        at += char_len;
    }
    return at;
}

static size_t last_line_start(const struct buf *text)
{
    size_t reach = MIN(text->len, CLEAN_MAX_REDRAWN + 1);
    const char *newline = memrchr(buf_str(text) + text->len - reach, '\n', reach);

    return newline ? (size_t)(newline + 1 - text->data) : text->len - reach;
}

static bool is_lost(const struct cleaner *cleaner, const struct buf *text, bool is_last)
{
    return cleaner->has_lost_data ||
           (cleaner->erased.len &&
            redraw_loses_data(cleaner->erased.data, buf_str(text) + last_line_start(text),
                              is_last && !cleaner->was_redrawn));
}

const char *cleaner_lost_data(const struct cleaner *cleaner, const struct buf *text)
{
    return is_lost(cleaner, text, true) ? cleaner->erased.data : NULL;
}

/* For when the last line is all that will replace what was erased. */
static void judge_erased(struct cleaner *cleaner, const struct buf *text, bool is_last)
{
    cleaner->has_lost_data = is_lost(cleaner, text, is_last);
    cleaner->was_redrawn = !is_last && cleaner->erased.len;
    if (!cleaner->has_lost_data)
        buf_set_len(&cleaner->erased, 0);
}

static void erase_to_cursor(struct cleaner *cleaner, struct buf *text)
{
    size_t line_start = last_line_start(text);

    if (cleaner->returned)
        judge_erased(cleaner, text, false);
    if (text->len - line_start > CLEAN_MAX_REDRAWN) {
        if (cleaner->returned)
            buf_add_char(text, '\n');
        return;
    }

    size_t keep = cleaner->returned ? line_start : text->len;
    for (unsigned left = cleaner->backspaces; left > 0 && keep > line_start;)
        left -= !utf8_continues(text->data[--keep]);
    if (cleaner->returned && cleaner->is_carriage_return && !cleaner->has_lost_data)
        buf_add(&cleaner->erased, buf_str(text) + keep, text->len - keep);
    buf_set_len(text, keep);
    cleaner->untouched = MIN(cleaner->untouched, keep);
}

static void draw(struct cleaner *cleaner, const char *bytes, size_t len, struct buf *text)
{
    if ((cleaner->returned || cleaner->backspaces) && bytes[0] != '\n')
        erase_to_cursor(cleaner, text);
    cleaner->returned = false;
    cleaner->backspaces = 0;

    const char *end =
        cleaner->erased.len && !cleaner->has_lost_data ? memchr(bytes, '\n', len) : NULL;
    size_t first = end ? (size_t)(end - bytes) : len;
    buf_add(text, bytes, first);
    if (end) {
        judge_erased(cleaner, text, true);
        buf_add(text, end, len - first);
    }
}

static void move_back(struct cleaner *cleaner, unsigned columns)
{
    cleaner->backspaces = MIN(cleaner->backspaces + columns, CLEAN_MAX_REDRAWN);
}

/* Text that looked like a control string is often just mis-decoded, so it is not thrown away. */
static void give_back_held(struct cleaner *cleaner, struct buf *text)
{
    if (cleaner->held.len > 0)
        draw(cleaner, cleaner->held.data, cleaner->held.len, text);
    buf_set_len(&cleaner->held, 0);
}

static void begin(struct cleaner *cleaner, int state)
{
    cleaner->state = state;
    cleaner->escape_len = cleaner->parameter = 0;
}

static void take_control(struct cleaner *cleaner, unsigned code, struct buf *text)
{
    switch (code) {
    case '\r':
        cleaner->is_carriage_return |= !cleaner->returned;
        cleaner->returned = true;
        break;
    case '\b':
        move_back(cleaner, 1);
        break;
    case ESC:
        begin(cleaner, IN_ESCAPE);
        break;
    case CSI:
        begin(cleaner, IN_CSI);
        break;
    case DCS:
    case SOS:
    case OSC:
    case PM:
    case APC:
        begin(cleaner, IN_STRING);
        break;
    case BEL:
    case SO:
    case SI:
        break;
    default:
        /* The rest may be data, such as field separators: U+2400 on has a picture of each. */
        if (code < ' ')
            draw(cleaner, (char[]){ '\xe2', '\x90', (char)(0x80 + code) }, 3, text);
        else if (code == DEL)
            draw(cleaner, "␡", strlen("␡"), text);
    }
}

/* Each of the next three returns whether the character belongs to the sequence. */

static bool continue_escape(struct cleaner *cleaner, unsigned code, struct buf *text)
{
    bool first = cleaner->state == IN_ESCAPE;

    if (code == '\\')
        buf_set_len(&cleaner->held, 0);
    give_back_held(cleaner, text);
    if (code < ' ' || code >= DEL)
        return false;

    cleaner->state = code < '0' ? IN_INTERMEDIATES : IN_TEXT;
    /* ESC and a capital is the 7-bit form of a control from 0x80 up. */
    if (first && code >= '@' && code <= '_')
        take_control(cleaner, code + 0x40, text);
    return true;
}

static bool continue_csi(struct cleaner *cleaner, unsigned code)
{
    if (code < ' ' || code >= DEL)
        return false;
    if (code >= '0' && code <= '9')
        cleaner->parameter = MIN(cleaner->parameter * 10 + (code - '0'), CLEAN_MAX_REDRAWN);
    if (code < '@')
        return true;

    /* "To column 1", "erase the line" and "left" are how some progress bars redraw. */
    if ((code == 'G' && cleaner->parameter <= 1) || (code == 'K' && cleaner->parameter == 2)) {
        cleaner->returned = true;
        cleaner->is_carriage_return = false;
    } else if (code == 'D') {
        move_back(cleaner, MAX(cleaner->parameter, 1));
    }
    cleaner->state = IN_TEXT;
    return true;
}

static bool continue_string(struct cleaner *cleaner, unsigned code, const char *bytes, size_t len)
{
    if (code == BEL || code == ST) {
        buf_set_len(&cleaner->held, 0);
        cleaner->state = IN_TEXT;
    } else if (code == ESC) {
        begin(cleaner, IN_ESCAPE);
    } else if (is_control(code)) {
        return false;
    } else {
        buf_add(&cleaner->held, bytes, len);
    }
    return true;
}

static void take_character(struct cleaner *cleaner, const char *bytes, size_t len, struct buf *text)
{
    unsigned code = code_of(bytes);

    if (cleaner->state != IN_TEXT) {
        cleaner->escape_len += len;
        if (cleaner->escape_len <= CLEAN_MAX_ESCAPE &&
            (cleaner->state == IN_CSI      ? continue_csi(cleaner, code)
             : cleaner->state == IN_STRING ? continue_string(cleaner, code, bytes, len)
                                           : continue_escape(cleaner, code, text)))
            return;
        give_back_held(cleaner, text);
        cleaner->state = IN_TEXT;
    }
    if (is_control(code) && code != '\n' && code != '\t')
        take_control(cleaner, code, text);
    else
        draw(cleaner, bytes, len, text);
}

static void take_replacement(struct cleaner *cleaner, struct buf *text)
{
    cleaner->partial_len = 0;
    take_character(cleaner, UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT), text);
}

/* Returns false if the byte only broke off the character before it, and is yet to be taken. */
static bool take_byte(struct cleaner *cleaner, char byte, struct buf *text)
{
    if ((unsigned char)byte < 0x80 && cleaner->partial_len == 0) {
        take_character(cleaner, &byte, 1, text);
        return true;
    }

    cleaner->partial[cleaner->partial_len++] = byte;
    size_t len = cleaner->partial_len;
    int verdict = utf8_char_len(cleaner->partial, len);
    if (verdict < 0) {
        take_replacement(cleaner, text);
        return len == 1;
    }
    if (verdict > 0) {
        cleaner->partial_len = 0;
        take_character(cleaner, cleaner->partial, len, text);
    }
    return true;
}

size_t cleaner_feed(struct cleaner *cleaner, const char *bytes, size_t len, struct buf *text)
{
    cleaner->untouched = text->len;
    for (size_t at = 0; at < len;) {
        bool settled = cleaner->state == IN_TEXT && cleaner->partial_len == 0;
        size_t plain = settled ? plain_span(bytes + at, len - at) : 0;

        if (plain > 0)
            draw(cleaner, bytes + at, plain, text);
        at += plain;
        if (at < len)
            at += take_byte(cleaner, bytes[at], text);
    }
    return cleaner->untouched;
}

size_t cleaner_finish(struct cleaner *cleaner, struct buf *text)
{
    cleaner->untouched = text->len;
    if (cleaner->partial_len > 0)
        take_replacement(cleaner, text);
    give_back_held(cleaner, text);
    judge_erased(cleaner, text, true);
    buf_done(&cleaner->held);
    if (!cleaner->has_lost_data)
        buf_done(&cleaner->erased);
    return cleaner->untouched;
}

void cleaner_done(struct cleaner *cleaner)
{
    buf_done(&cleaner->erased);
    buf_done(&cleaner->held);
}
