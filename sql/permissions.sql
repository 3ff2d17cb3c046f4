-- Job owners and their proxies. Each procedure checks that its caller may act for the job.
GRANT EXECUTE ON jobguard.snapshot TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_job_names TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_roster TO jobguard_runner;
GRANT EXECUTE ON jobguard.adopt TO jobguard_runner;
GRANT EXECUTE ON jobguard.commit_decision TO jobguard_runner;
GRANT EXECUTE ON jobguard.[check] TO jobguard_runner;
GRANT EXECUTE ON jobguard.verdict TO jobguard_runner;
GRANT EXECUTE ON jobguard.call_agent TO jobguard_runner;
GRANT EXECUTE ON jobguard.mark_delivery TO jobguard_runner;
GRANT EXECUTE ON jobguard.replica_role TO jobguard_runner;
GRANT EXECUTE ON jobguard.pause TO jobguard_runner;
GRANT EXECUTE ON jobguard.resume TO jobguard_runner;
GRANT EXECUTE ON jobguard.run_once TO jobguard_runner;
GRANT EXECUTE ON jobguard.detach TO jobguard_runner;
GRANT EXECUTE ON jobguard.submit TO jobguard_runner;
GRANT EXECUTE ON jobguard.submit_many TO jobguard_runner;
GRANT EXECUTE ON jobguard.wake TO jobguard_runner;
GRANT EXECUTE ON jobguard.cancel TO jobguard_runner;
GRANT EXECUTE ON jobguard.wait TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_clock TO jobguard_runner;
GRANT EXECUTE ON jobguard.check_in TO jobguard_runner;
GRANT EXECUTE ON jobguard.report TO jobguard_runner;
GRANT EXECUTE ON jobguard.sleep TO jobguard_runner;
GRANT EXECUTE ON jobguard.next_request TO jobguard_runner;
GRANT EXECUTE ON jobguard.renew TO jobguard_runner;
GRANT EXECUTE ON jobguard.retry TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_requests TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_runs TO jobguard_runner;
GRANT EXECUTE ON jobguard.read_timeline TO jobguard_runner;
GRANT SELECT ON jobguard.status TO jobguard_runner;
GRANT SELECT ON jobguard.history TO jobguard_runner;
GRANT SELECT ON jobguard.explain TO jobguard_runner;
GRANT SELECT ON jobguard.request_log TO jobguard_runner;
GRANT SELECT ON jobguard.claimed_requests TO jobguard_runner;

-- Applications that may only submit, to the methods listed for them in jobguard.submitters.
GRANT EXECUTE ON jobguard.submit TO jobguard_submitter;
GRANT EXECUTE ON jobguard.submit_many TO jobguard_submitter;
GRANT EXECUTE ON jobguard.wake TO jobguard_submitter;
GRANT EXECUTE ON jobguard.cancel TO jobguard_submitter;
GRANT EXECUTE ON jobguard.wait TO jobguard_submitter;
GRANT EXECUTE ON jobguard.read_clock TO jobguard_submitter;
GRANT EXECUTE ON jobguard.retry TO jobguard_submitter;
GRANT EXECUTE ON jobguard.read_requests TO jobguard_submitter;
GRANT SELECT ON jobguard.request_log TO jobguard_submitter;

-- People who may look at every job and change none.
GRANT SELECT ON jobguard.reader_right TO jobguard_reader;
GRANT EXECUTE ON jobguard.snapshot TO jobguard_reader;
GRANT EXECUTE ON jobguard.read_job_names TO jobguard_reader;
GRANT EXECUTE ON jobguard.read_roster TO jobguard_reader;
GRANT EXECUTE ON jobguard.replica_role TO jobguard_reader;
GRANT EXECUTE ON jobguard.read_runs TO jobguard_reader;
GRANT EXECUTE ON jobguard.read_timeline TO jobguard_reader;
GRANT SELECT ON jobguard.status TO jobguard_reader;
GRANT SELECT ON jobguard.history TO jobguard_reader;
GRANT SELECT ON jobguard.explain TO jobguard_reader;
