/* One function, in one file, for each command. `argv[0]` is the command's name. */
#pragma once

enum exit_status {
    EXIT_OK = 0,
    EXIT_FINDING = 1, /* a refusal or a finding */
    EXIT_USAGE = 2,   /* bad usage or configuration */
};

int command_check(int argc, char **argv);
int command_harden(int argc, char **argv);
int command_init(int argc, char **argv);
int command_log(int argc, char **argv);
int command_mcp(int argc, char **argv);
int command_prove(int argc, char **argv);
int command_revoke(int argc, char **argv);
int command_rewrite(int argc, char **argv);
int command_run(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_token(int argc, char **argv);
int command_verify(int argc, char **argv);
