# Deployments for a work pool. docs/schedules.md says how to use them.
name: pdt

definitions:
  job: &job
    name: "{{ $PDT_NAME }}"
    work_pool: {name: "{{ $PDT_WORK_POOL }}"}
    parameters:
      config: "{{ $PDT_CONFIG }}"
      out: "{{ $PDT_OUT }}"

# The flows are imported from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory: {directory: /}

# Keep the time zones equal to the config's schedule.timezone, which gives each run its date.
deployments:
  - <<: *job
    entrypoint: pdt_flows.scheduled.train_day
    schedules: [{cron: "0 2 * * 1", timezone: UTC}]
  - <<: *job
    entrypoint: pdt_flows.scheduled.score_day
    schedules: [{cron: "0 4 * * *", timezone: UTC}]
  - <<: *job
    entrypoint: pdt_flows.scheduled.evaluate_day
    schedules: [{cron: "0 5 * * *", timezone: UTC}]
