/*
 * One run of a command in a fresh sandbox.
 *
 *   host/     what the runner prepares outside: the view of the host, cgroups, streams, storage
 *   inside/   the sandbox's first process, which builds the rest and starts the command
 *   network/  handing over the sandbox's listeners, and the record of what it tried to reach
 *   relay/    a program that stands in for a proxy on another host
 */
#pragma once

#include "runner/request.h"
#include "runner/result.h"

/*
 * Takes over the standard streams and the handling of signals, so a process calls it once, while it
 * has one thread. Nothing of the sandbox is left when it returns.
 */
void run_command(const struct run_request *request, struct run_result *result);
