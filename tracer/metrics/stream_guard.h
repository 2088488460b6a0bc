/* Watches the ioctls with which Intel's libraries open counter streams, for two reasons.
 *
 * Linux refuses a second stall stream with EBUSY, and the driver repeats an ioctl that fails so for ever
 * (IoctlHelper::checkIfIoctlReinvokeRequired). No check beforehand could rule that out, because another
 * process may open the stream at any moment. So the guard soon answers with an error that the driver gives up
 * on.
 *
 * The libraries also overwrite errno before they return, which hides whether a unit was busy or denied.
 * Any thread may call these functions. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* What errno is in place of EINVAL, when i915 does not understand a request for a stream. Linux's own i915
 * says that to the one for queries, which has properties that only Intel's build knows. */
#define STREAM_GUARD_UNKNOWN_TO_I915 EPROTONOSUPPORT

/* For whoever interposes ioctl(): to be called when the real one has failed. It may change errno. */
void stream_guard_ioctl_failed(unsigned long request);

/* These bracket driver calls that may open a stream. Afterwards errno is what the kernel said when it refused
 * one, or else whatever the calls left there. */
void stream_guard_begin(void);
void stream_guard_end(void);

/* Whether the driver has ever been made to give up. It then hides the stall group for good. */
bool stream_guard_gave_up(void);
