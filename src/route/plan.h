/* The route of a job: the policy's decision, then whether a GPU is usable. Taking a route and
 * explaining one both start here. */
#ifndef GN_ROUTE_PLAN_H
#define GN_ROUTE_PLAN_H

#include "src/context/context.h"

typedef struct gn_plan {
    gn_work work;
    gn_machine machine;
    gn_decision decision;
    unsigned devices;              /* where it may run; none means the CPU */
    char why_not[GN_MESSAGE_SIZE]; /* why there is none, though the GPU was chosen */
} gn_plan;

/* `data_device` is the device that holds the job's device operands, or -1. */
void gn_make_plan(gamnum_context *context, const gn_job *job, int data_device, gn_plan *plan);

/* Counts what the GPU would have saved towards the cost of starting it. */
void gn_plan_taken(const gn_plan *plan);

/* An event that describes the plan, for the router to amend with what happened. */
void gn_describe_plan(const gamnum_context *context, const gn_job *job, const gn_plan *plan,
                      gn_event *event);

/* Adds that the GPU gave the job up, with this status. */
void gn_describe_refusal(gn_event *event, gamnum_status status, const char *message);

#endif
