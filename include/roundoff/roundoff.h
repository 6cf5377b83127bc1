#pragma once

// The whole interface, except the GoogleTest matcher in roundoff/gtest.h.
#include "roundoff/check.h"
#include "roundoff/error.h"
#include "roundoff/graph.h"
#include "roundoff/io.h"
#include "roundoff/ops.h"
#include "roundoff/picture.h"
#include "roundoff/precision.h"
#include "roundoff/probe.h"
#include "roundoff/tensor.h"
#include "roundoff/tolerance.h"
#include "roundoff/verdict.h"
