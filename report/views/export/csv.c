/* A row for each command. */
#include "report/views/export/commands.h"
#include "report/views/export/export.h"
#include "report/views/format.h"

#include <inttypes.h>

static const char header[] =
    "host,pid,rank,thread,device,device_uuid,tile,queue,sequence,kind,id,symbol,name,"
    "groups_x,groups_y,groups_z,local_x,local_y,local_z,bytes,"
    "submit_ns,start_ns,end_ns,duration_ns,state,queried,range,origin_raw_ns,label,file,line\n";

struct sheet {
    FILE *out;
    const struct analysis *analysis;
    const struct recorded_file *file;
};

static void put_text(FILE *out, const char *text) {
    if (text && *text)
        print_csv_text(out, text);
    putc(',', out);
}

static void put_count(FILE *out, uint64_t count) {
    if (count != TRACE_UNKNOWN)
        fprintf(out, "%" PRIu64, count);
    putc(',', out);
}

static void put_queue(FILE *out, const struct trace_process *process, const struct launch_event *event) {
    const struct recorded_device *device = event->queue->device;
    put_text(out, process->host);
    put_count(out, process->pid);
    put_count(out, process->rank);
    put_count(out, event->thread);
    put_text(out, device->record.name);
    put_text(out, device->uuid);
    put_count(out, device->record.tile);
    put_count(out, event->queue->record.id);
    put_count(out, event->sequence);
}

static void put_work(FILE *out, const struct analysis *analysis, const struct launch_event *event) {
    const struct recorded_shape *shape = event->shape;
    const struct analysed_kernel *kernel = command_kernel(analysis, shape);
    const uint64_t sizes[] = {shape->record.groups_x, shape->record.groups_y, shape->record.groups_z,
                              shape->record.local_x,  shape->record.local_y,  shape->record.local_z};
    put_text(out, command_kind(shape));
    put_text(out, kernel ? kernel->id : NULL);
    put_text(out, shape->kernel ? shape->kernel->symbol->mangled : NULL);
    put_text(out, shape->kernel ? shape->kernel->symbol->name : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        put_count(out, command_size(sizes[i]));
    put_count(out, command_bytes(event));
}

static void put_times(FILE *out, const struct launch_event *event) {
    fprintf(out, "%" PRId64 ",", event->submit_ns);
    if (event->state == LAUNCH_TIMED)
        fprintf(out, "%" PRId64 ",%" PRId64 ",%" PRIu64 ",", event->start_ns,
                (int64_t)((uint64_t)event->start_ns + event->duration_ns), event->duration_ns);
    else
        fputs(",,,", out);
}

static void on_begin(void *context, const struct recorded_file *file) {
    struct sheet *sheet = context;
    sheet->file = file;
}

static void on_launch(void *context, const struct launch_event *event) {
    const struct sheet *sheet = context;
    FILE *out = sheet->out;
    put_queue(out, &sheet->file->process, event);
    put_work(out, sheet->analysis, event);
    put_times(out, event);
    fprintf(out, "%s,%d,", command_state(event), event->queried);
    put_text(out, event->range ? event->range->path : NULL);
    fprintf(out, "%" PRId64 ",", command_origin_ns(sheet->file));
    const struct analysed_kernel *kernel = command_kernel(sheet->analysis, event->shape);
    put_text(out, kernel ? command_label(kernel, event->shape) : NULL);
    put_text(out, kernel ? kernel->place.file : NULL);
    if (kernel && kernel->place.line)
        fprintf(out, "%u", kernel->place.line);
    putc('\n', out);
}

bool export_csv(struct output *output, const struct analysis *analysis, GError **error) {
    static const struct visitor visitor = {.begin = on_begin, .launch = on_launch};
    struct sheet sheet = {.out = output->file, .analysis = analysis};
    fputs(header, output->file);
    return traces_visit(analysis->traces, &visitor, &sheet, error);
}
