/* A temporary folder for one test. Criterion runs each test in a process of its own. */
#pragma once

extern char scratch_folder[];

void scratch_folder_make(void);
void scratch_folder_remove(void);
void scratch_folder_write(const char *name, const char *text);
