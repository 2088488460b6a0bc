/* The configurations of the counters. They belong to the card, and outlive the process that added them. A
 * configuration's id is its place in the card's table plus 1, and Linux too gives out the lowest that is
 * free. */
#include "tests/xe/xe.h"

#include <string.h>

#define UUID_LENGTH 36

static struct configuration *find_uuid(struct card *card, const char *uuid) {
    for (size_t i = 0; i < COUNT(card->configurations); i++)
        if (card->configurations[i].id && strncmp(card->configurations[i].uuid, uuid, UUID_LENGTH) == 0)
            return &card->configurations[i];
    return NULL;
}

static struct configuration *find_id(struct card *card, uint64_t id) {
    bool exists = id - 1 < COUNT(card->configurations) && card->configurations[id - 1].id;
    return exists ? &card->configurations[id - 1] : NULL;
}

int configuration_add(const char uuid[static UUID_LENGTH], uint32_t registers) {
    struct card *card = card_lock();
    uint32_t id = 1;
    while (find_id(card, id))
        id++;
    int result = find_uuid(card, uuid) ? -EADDRINUSE : id > COUNT(card->configurations) ? -ENOMEM : (int)id;
    if (result > 0) {
        card->configurations[id - 1] =
            (struct configuration){.id = id, .registers = registers, .serial = ++card->configurations_added};
        memcpy(card->configurations[id - 1].uuid, uuid, UUID_LENGTH);
    }
    card_unlock();
    return result;
}

int configuration_remove(uint64_t id) {
    struct configuration *found = find_id(card_lock(), id);
    if (found)
        found->id = 0;
    card_unlock();
    return found ? 0 : -ENOENT;
}

static struct configuration copy_and_unlock(const struct configuration *found) {
    struct configuration copy = found ? *found : (struct configuration){.id = 0};
    card_unlock();
    return copy;
}

struct configuration configuration_by_id(uint64_t id) {
    return copy_and_unlock(find_id(card_lock(), id));
}

struct configuration configuration_by_uuid(const char *uuid) {
    return copy_and_unlock(find_uuid(card_lock(), uuid));
}
