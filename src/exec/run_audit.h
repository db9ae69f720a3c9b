/* Writes runs into the audit log. */
#pragma once

#include "exec/context.h"
#include "exec/run.h"

struct run_audit;

/* Opens nothing until the first run. */
struct run_audit *run_audit_new(const struct context *context);
void run_audit_free(struct run_audit *audit);

/* Just before the code is sent to the sandbox, while the run still has it. Both this and the next
 * add a notice to the run if the log cannot be written. */
void run_audit_begin(struct run_audit *audit, struct run *run, const struct sandbox *sandbox);

/* For a run that run_audit_begin() has seen, once it has its status. */
void run_audit_end(struct run_audit *audit, struct run *run);

/* Before the tool of another MCP server is called, or in place of that. */
void run_audit_tool(struct run_audit *audit, struct run *run, const char *name, bool is_allowed);

/* For a yes to the run's question. `answer` is "once" or "always". */
void run_audit_answer(struct run_audit *audit, struct run *run, const char *host,
                      const char *answer);

/* For what happens while no run is going, and none may follow. */
void run_audit_between_runs(struct run_audit *audit, const struct notices *notices);
