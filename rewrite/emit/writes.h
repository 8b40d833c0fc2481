#pragma once

#include "rewrite/model/write.h"

void emit_write(struct write *write);
