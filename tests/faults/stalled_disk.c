/* Preloaded, it holds back every positioned write for as long as the working directory has a file `stalled`.
 */
#include <sys/uio.h>
#include <unistd.h>

ssize_t pwritev64(int fd, const struct iovec *iovec, int count, off64_t offset) {
    while (!access("stalled", F_OK))
        usleep(1000);
    return pwritev64v2(fd, iovec, count, offset, 0);
}
