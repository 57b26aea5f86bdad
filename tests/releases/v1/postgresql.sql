SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TYPE public.procrastinate_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);
CREATE TYPE public.procrastinate_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);
CREATE TYPE public.procrastinate_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);
CREATE FUNCTION public.procrastinate_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE procrastinate_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::procrastinate_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE procrastinate_jobs
            SET status = 'cancelled'::procrastinate_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;
CREATE FUNCTION public.procrastinate_defer_jobs_v1(jobs public.procrastinate_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;
    RETURN job_ids;
END;
$$;
CREATE FUNCTION public.procrastinate_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO procrastinate_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;
    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE procrastinate_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(procrastinate_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::procrastinate_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;
    DELETE
        FROM procrastinate_periodic_defers
        USING (
            SELECT id
            FROM procrastinate_periodic_defers
            WHERE procrastinate_periodic_defers.task_name = _task_name
            AND procrastinate_periodic_defers.periodic_id = _periodic_id
            AND procrastinate_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE procrastinate_periodic_defers.id = to_delete.id;
    RETURN _job_id;
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.procrastinate_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status public.procrastinate_job_status DEFAULT 'todo'::public.procrastinate_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::public.procrastinate_job_status) AND (abort_requested = true))))
);
CREATE FUNCTION public.procrastinate_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS public.procrastinate_jobs
    LANGUAGE plpgsql
    AS $$
DECLARE
	found_jobs procrastinate_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM procrastinate_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM procrastinate_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE procrastinate_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE procrastinate_jobs.id = candidate.id
        RETURNING procrastinate_jobs.* INTO found_jobs;
 RETURN found_jobs;
END;
$$;
CREATE FUNCTION public.procrastinate_finish_job_v1(job_id bigint, end_status public.procrastinate_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.procrastinate_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM procrastinate_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION public.procrastinate_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO procrastinate_workers DEFAULT VALUES
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION public.procrastinate_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.procrastinate_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status procrastinate_job_status;
BEGIN
    SELECT status, abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.procrastinate_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::procrastinate_job_event_type);
    RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::procrastinate_job_event_type, NEW.scheduled_at);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'deferred'::procrastinate_job_event_type);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND NEW.status = 'doing'::procrastinate_job_status
                THEN 'started'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'deferred_for_retry'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'failed'::procrastinate_job_status
                THEN 'failed'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'succeeded'::procrastinate_job_status
                THEN 'succeeded'::procrastinate_job_event_type
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND (
                    NEW.status = 'cancelled'::procrastinate_job_status
                    OR NEW.status = 'failed'::procrastinate_job_status
                    OR NEW.status = 'succeeded'::procrastinate_job_status
                )
                THEN 'cancelled'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'aborted'::procrastinate_job_status
                THEN 'aborted'::procrastinate_job_event_type
            WHEN OLD.status = 'failed'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'retried'::procrastinate_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO procrastinate_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.procrastinate_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;
CREATE FUNCTION public.procrastinate_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM procrastinate_workers
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION public.procrastinate_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;
CREATE TABLE public.agent_holds (
    account text NOT NULL,
    cause character varying(32) NOT NULL,
    since bigint NOT NULL,
    tries integer NOT NULL,
    retry_at bigint NOT NULL,
    resets_at bigint
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.briefs (
    request_id integer NOT NULL,
    quotes json NOT NULL,
    gaps json NOT NULL
);
CREATE TABLE public.events (
    id integer NOT NULL,
    request_id integer NOT NULL,
    at bigint NOT NULL,
    what text NOT NULL,
    detail text NOT NULL
);
CREATE SEQUENCE public.events_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_id_seq OWNED BY public.events.id;
CREATE TABLE public.feeds (
    chat text NOT NULL,
    checkpoint json,
    polled_at bigint,
    error text,
    gap text
);
CREATE TABLE public.files (
    id integer NOT NULL,
    request_id integer NOT NULL,
    post_id integer,
    name text NOT NULL,
    content bytea NOT NULL
);
CREATE SEQUENCE public.files_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.files_id_seq OWNED BY public.files.id;
CREATE TABLE public.local_messages (
    id integer NOT NULL,
    thread text NOT NULL,
    sender text NOT NULL,
    made_at bigint NOT NULL,
    key text,
    reply_to integer,
    text text NOT NULL
);
CREATE SEQUENCE public.local_messages_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.local_messages_id_seq OWNED BY public.local_messages.id;
CREATE TABLE public.notes (
    owner text NOT NULL,
    key text NOT NULL,
    value json NOT NULL
);
CREATE TABLE public.posts (
    id integer NOT NULL,
    request_id integer NOT NULL,
    thread_id integer NOT NULL,
    chat text NOT NULL,
    sender text NOT NULL,
    kind character varying(32) NOT NULL,
    key text NOT NULL,
    created_at bigint NOT NULL,
    due_at bigint,
    rank bigint,
    notify boolean NOT NULL,
    revision integer NOT NULL,
    delivered integer NOT NULL,
    messages json,
    unsure boolean NOT NULL,
    tries integer NOT NULL,
    error text,
    made_at bigint,
    text text NOT NULL,
    parts json
);
CREATE SEQUENCE public.posts_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.posts_id_seq OWNED BY public.posts.id;
CREATE TABLE public.procrastinate_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type public.procrastinate_job_event_type,
    at timestamp with time zone DEFAULT now()
);
CREATE SEQUENCE public.procrastinate_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.procrastinate_events_id_seq OWNED BY public.procrastinate_events.id;
CREATE SEQUENCE public.procrastinate_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.procrastinate_jobs_id_seq OWNED BY public.procrastinate_jobs.id;
CREATE TABLE public.procrastinate_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);
CREATE SEQUENCE public.procrastinate_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.procrastinate_periodic_defers_id_seq OWNED BY public.procrastinate_periodic_defers.id;
CREATE TABLE public.procrastinate_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.procrastinate_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.procrastinate_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.questions (
    id integer NOT NULL,
    request_id integer NOT NULL,
    attempt integer NOT NULL,
    post_id integer NOT NULL,
    question json NOT NULL,
    decision json
);
CREATE SEQUENCE public.questions_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.questions_id_seq OWNED BY public.questions.id;
CREATE TABLE public.receipts (
    writer text NOT NULL,
    serial bigint NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.requests (
    id integer NOT NULL,
    chat text NOT NULL,
    channel text NOT NULL,
    thread text NOT NULL,
    message_id text NOT NULL,
    sender text NOT NULL,
    made_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    changed_at bigint NOT NULL,
    age_from bigint NOT NULL,
    state character varying(32) NOT NULL,
    reason character varying(32),
    detail text NOT NULL,
    sender_name text NOT NULL,
    url text NOT NULL,
    ref json,
    attachments json,
    subject text,
    authors json,
    from_bot boolean NOT NULL,
    implied boolean NOT NULL,
    opens_thread boolean NOT NULL,
    thread_id integer,
    owner text,
    admitted_by integer,
    place character varying(32),
    rank bigint NOT NULL,
    due_at bigint,
    signal_at bigint,
    look_ups integer NOT NULL,
    attempt integer NOT NULL,
    deaths integer NOT NULL,
    interrupted boolean NOT NULL,
    retries integer NOT NULL,
    run_id integer,
    worker text,
    purged boolean NOT NULL,
    text text NOT NULL,
    answer text
);
CREATE SEQUENCE public.requests_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.requests_id_seq OWNED BY public.requests.id;
CREATE TABLE public.runs (
    id integer NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint,
    host text NOT NULL,
    pid integer NOT NULL,
    policy text NOT NULL
);
CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.seats (
    thread_id integer NOT NULL,
    worker text NOT NULL
);
CREATE TABLE public.spend (
    id integer NOT NULL,
    request_id integer NOT NULL,
    attempt integer NOT NULL,
    person text NOT NULL,
    at bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE SEQUENCE public.spend_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.spend_id_seq OWNED BY public.spend.id;
CREATE TABLE public.threads (
    id integer NOT NULL,
    chat text NOT NULL,
    channel text NOT NULL,
    key text NOT NULL,
    opened_at bigint NOT NULL,
    asked_at bigint NOT NULL,
    speaker text,
    owner text,
    grants json,
    told_held boolean NOT NULL,
    turns integer NOT NULL,
    transcript_id text,
    transcript_mark text,
    transcript_agent text,
    host text,
    seen_until bigint,
    new_at bigint,
    replied boolean NOT NULL,
    rally integer NOT NULL
);
CREATE SEQUENCE public.threads_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.threads_id_seq OWNED BY public.threads.id;
CREATE TABLE public.workers (
    name text NOT NULL,
    host text NOT NULL,
    concurrency integer NOT NULL,
    seen_at bigint NOT NULL,
    stopped boolean NOT NULL
);
ALTER TABLE ONLY public.events ALTER COLUMN id SET DEFAULT nextval('public.events_id_seq'::regclass);
ALTER TABLE ONLY public.files ALTER COLUMN id SET DEFAULT nextval('public.files_id_seq'::regclass);
ALTER TABLE ONLY public.local_messages ALTER COLUMN id SET DEFAULT nextval('public.local_messages_id_seq'::regclass);
ALTER TABLE ONLY public.posts ALTER COLUMN id SET DEFAULT nextval('public.posts_id_seq'::regclass);
ALTER TABLE ONLY public.procrastinate_events ALTER COLUMN id SET DEFAULT nextval('public.procrastinate_events_id_seq'::regclass);
ALTER TABLE ONLY public.procrastinate_jobs ALTER COLUMN id SET DEFAULT nextval('public.procrastinate_jobs_id_seq'::regclass);
ALTER TABLE ONLY public.procrastinate_periodic_defers ALTER COLUMN id SET DEFAULT nextval('public.procrastinate_periodic_defers_id_seq'::regclass);
ALTER TABLE ONLY public.questions ALTER COLUMN id SET DEFAULT nextval('public.questions_id_seq'::regclass);
ALTER TABLE ONLY public.requests ALTER COLUMN id SET DEFAULT nextval('public.requests_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.spend ALTER COLUMN id SET DEFAULT nextval('public.spend_id_seq'::regclass);
ALTER TABLE ONLY public.threads ALTER COLUMN id SET DEFAULT nextval('public.threads_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.briefs VALUES (15, '[{"sender": "ben", "sender_name": "Ben", "text": "said before", "made_at": "2026-01-05T09:30:00.015000+00:00", "ours": false, "from_bot": false}]', '["A gap."]');
INSERT INTO public.events VALUES (1, 1, 1767605400001000, 'admitted', '');
INSERT INTO public.events VALUES (2, 1, 1767605400001000, 'queued', '');
INSERT INTO public.events VALUES (3, 1, 1767605400001000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (4, 1, 1767605400001000, 'answered', '');
INSERT INTO public.events VALUES (5, 2, 1767605400002000, 'closed', 'not_allowed: slack:eve');
INSERT INTO public.events VALUES (6, 3, 1767605400003000, 'admitted', '');
INSERT INTO public.events VALUES (7, 3, 1767605400003000, 'queued', '');
INSERT INTO public.events VALUES (8, 3, 1767605400003000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (9, 3, 1767605400003000, 'closed', 'agent_failed: it broke');
INSERT INTO public.events VALUES (10, 4, 1767605400004000, 'admitted', '');
INSERT INTO public.events VALUES (11, 4, 1767605400004000, 'answered', '');
INSERT INTO public.events VALUES (12, 5, 1767605400005000, 'admitted', '');
INSERT INTO public.events VALUES (13, 5, 1767605400005000, 'queued', '');
INSERT INTO public.events VALUES (14, 5, 1767605400005000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (15, 5, 1767605400005000, 'asked', 'Run it?');
INSERT INTO public.events VALUES (16, 6, 1767605400006000, 'admitted', '');
INSERT INTO public.events VALUES (17, 5, 1767605400006000, 'granted', 'by slack:ana');
INSERT INTO public.events VALUES (18, 6, 1767605400006000, 'answered', '');
INSERT INTO public.events VALUES (19, 5, 1767605400006000, 'asked', 'Which?');
INSERT INTO public.events VALUES (20, 7, 1767605400007000, 'admitted', '');
INSERT INTO public.events VALUES (21, 7, 1767605400007000, 'queued', '');
INSERT INTO public.events VALUES (22, 8, 1767605400008000, 'admitted', '');
INSERT INTO public.events VALUES (23, 8, 1767605400008000, 'queued', '');
INSERT INTO public.events VALUES (24, 9, 1767605400009000, 'admitted', '');
INSERT INTO public.events VALUES (25, 9, 1767605400009000, 'queued', '');
INSERT INTO public.events VALUES (26, 9, 1767605400009000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (27, 9, 1767605400009000, 'interrupted', 'killed');
INSERT INTO public.events VALUES (28, 9, 1767605400009000, 'queued', 'to resume after an interruption');
INSERT INTO public.events VALUES (29, 9, 1767605400009000, 'running', 'attempt 2');
INSERT INTO public.events VALUES (30, 9, 1767605400009000, 'interrupted', 'killed');
INSERT INTO public.events VALUES (31, 9, 1767605400009000, 'queued', 'to resume after an interruption');
INSERT INTO public.events VALUES (32, 10, 1767605400010000, 'admitted', '');
INSERT INTO public.events VALUES (33, 10, 1767605400010000, 'queued', '');
INSERT INTO public.events VALUES (34, 10, 1767605400010000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (35, 10, 1767605400010000, 'interrupted', 'killed');
INSERT INTO public.events VALUES (36, 10, 1767605400010000, 'queued', 'to resume after an interruption');
INSERT INTO public.events VALUES (37, 10, 1767605400010000, 'running', 'attempt 2');
INSERT INTO public.events VALUES (38, 11, 1767605400011000, 'admitted', '');
INSERT INTO public.events VALUES (39, 11, 1767605400011000, 'queued', '');
INSERT INTO public.events VALUES (40, 11, 1767605400011000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (41, 11, 1767605400011000, 'queued', 'held until 2026-01-05T09:30:05Z: the agent''s login has expired or is missing');
INSERT INTO public.events VALUES (42, 12, 1767605400012000, 'admitted', '');
INSERT INTO public.events VALUES (43, 12, 1767605400012000, 'queued', '');
INSERT INTO public.events VALUES (44, 12, 1767605400012000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (45, 13, 1767605400013000, 'admitted', '');
INSERT INTO public.events VALUES (46, 13, 1767605400013000, 'queued', '');
INSERT INTO public.events VALUES (47, 14, 1767605400014000, 'admitted', '');
INSERT INTO public.events VALUES (48, 14, 1767605400014000, 'queued', '');
INSERT INTO public.events VALUES (49, 15, 1767605400015000, 'admitted', '');
INSERT INTO public.events VALUES (50, 15, 1767605400015000, 'queued', '');
INSERT INTO public.events VALUES (51, 16, 1767605400016000, 'admitted', '');
INSERT INTO public.events VALUES (52, 16, 1767605400016000, 'queued', '');
INSERT INTO public.events VALUES (53, 16, 1767605400016000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (54, 16, 1767605400016000, 'answered', '');
INSERT INTO public.events VALUES (55, 17, 1767605400017000, 'admitted', '');
INSERT INTO public.events VALUES (56, 17, 1767605400017000, 'queued', '');
INSERT INTO public.events VALUES (57, 17, 1767605400017000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (58, 17, 1767605400017000, 'answered', '');
INSERT INTO public.events VALUES (59, 18, 1767605400018000, 'admitted', '');
INSERT INTO public.events VALUES (60, 18, 1767605400018000, 'queued', '');
INSERT INTO public.events VALUES (61, 18, 1767605400018000, 'running', 'attempt 1');
INSERT INTO public.events VALUES (62, 18, 1767605400018000, 'answered', '');
INSERT INTO public.events VALUES (63, 21, 1767605400021000, 'admitted', '');
INSERT INTO public.events VALUES (64, 22, 1767605400021000, 'admitted', '');
INSERT INTO public.events VALUES (65, 22, 1767605400021000, 'queued', '');
INSERT INTO public.events VALUES (66, 22, 1767605400021000, 'running', 'attempt 1');
INSERT INTO public.feeds VALUES ('basecamp', '{"source": "inbox:1000002", "position": "a.999-inbox-1000002.0aa618a6dd0dbe02.1", "last": 1, "floor": "2026-12-26T13:02:51Z", "replaying": false}', 1767605400021000, NULL, NULL);
INSERT INTO public.feeds VALUES ('matrix', '{"user": "@bot-a13a9a0f:localhost", "since": "s12_1_0_1_1_1_1_4_0_1_1_1_1_1", "invites": {}, "locked": []}', 1767605400021000, NULL, NULL);
INSERT INTO public.feeds VALUES ('slack', '{"since": "1798290175.000000", "swept": "1798290175.000000"}', 1767605400021000, NULL, NULL);
INSERT INTO public.feeds VALUES ('local', '{"after": 0}', 1767605400021000, NULL, NULL);
INSERT INTO public.files VALUES (1, 15, NULL, 'notes.txt', '\x6e6f746573');
INSERT INTO public.files VALUES (2, 18, 12, 'report.txt', '\x007265706f7274');
INSERT INTO public.local_messages VALUES (1, 'typed', 'ana', 1767605400020000, NULL, NULL, 'said while down');
INSERT INTO public.notes VALUES ('procrastinate', 'migration', '"03.04.00_50_post_add_retry_failed_job_procedure.sql"');
INSERT INTO public.notes VALUES ('schedules', 'daily', '{"timing": "@daily UTC", "since": "2026-01-05T09:30:00+00:00"}');
INSERT INTO public.notes VALUES ('operator', 'hold', 'true');
INSERT INTO public.posts VALUES (1, 1, 1, 'matrix', 'ana', 'answer', '56f86f158f94c30c8f0a650c867970db', 1767605400001000, NULL, NULL, false, 0, 1, '["sent-1"]', false, 0, NULL, 1767605400005000, 'posted long ago', NULL);
INSERT INTO public.posts VALUES (2, 3, 2, 'matrix', 'ana', 'notice', '062354be7782a8b63826c8d43f1ca1fb', 1767605400003000, NULL, NULL, false, 0, 1, '["sent-2"]', false, 0, NULL, 1767605400005000, 'The agent failed before it could answer. My operator can see why.', NULL);
INSERT INTO public.posts VALUES (3, 4, 3, 'slack', 'ana', 'answer', '708a7b1adec322b8b2ec102b88656ed4', 1767605400004000, NULL, NULL, false, 0, 1, '["sent-3"]', false, 0, NULL, 1767605400005000, 'This thread is now yours alone, and I work in it with your credentials.', NULL);
INSERT INTO public.posts VALUES (4, 5, 3, 'slack', 'ana', 'draft', 'ec46d188a2cbc83d6867fd696121a48d', 1767605400005000, NULL, NULL, false, 0, 1, '["sent-4"]', false, 0, NULL, 1767605400005000, 'Half an answer', NULL);
INSERT INTO public.posts VALUES (5, 5, 3, 'slack', 'ana', 'question', '73e8dd48ef80fc4f0a5e2568a1a9d780', 1767605400005000, NULL, NULL, true, 0, 1, '["sent-5"]', false, 0, NULL, 1767605400005000, '**Run it?**
```
make
```
Reply with `yes`, `no`, or `always` to allow `Bash(make)` for the rest of this thread. Silence for 15 min is a no.', NULL);
INSERT INTO public.posts VALUES (6, 6, 3, 'slack', 'ana', 'answer', '8cf971d9cd0c2c4f8ccae2a333ac0ec7', 1767605400006000, NULL, NULL, false, 0, 1, '["sent-6"]', false, 0, NULL, 1767605400015000, 'Going ahead.', NULL);
INSERT INTO public.posts VALUES (7, 5, 3, 'slack', 'ana', 'question', 'a54d0e725492fa43047c06c361c6bfe8', 1767605400006000, NULL, NULL, true, 0, 1, '["sent-7"]', false, 0, NULL, 1767605400015000, '**Which?**
1. Red: warm
2. Blue
Reply with the numbers, with commas. Silence for 15 min is a no.', NULL);
INSERT INTO public.posts VALUES (8, 11, 6, 'matrix', 'ana', 'remark', 'f64abf58b4c8b37dbf8339d4fd127eb6', 1767605400011000, NULL, NULL, false, 0, 1, '["sent-8"]', false, 0, NULL, 1767605400015000, 'This has to wait: the agent''s login has expired or is missing. I will carry on by myself once I can.', NULL);
INSERT INTO public.posts VALUES (9, 16, 10, 'slack', 'ana', 'answer', '66c0589ec01126026e7f3026ff7954fb', 1767605400016000, 1767605400016000, 0, false, 0, 0, NULL, true, 0, NULL, NULL, 'perhaps posted', NULL);
INSERT INTO public.posts VALUES (10, 17, 11, 'slack', 'ana', 'answer', '1935022c97205ea9b6ce360f56c35b7c', 1767605400017000, 1767605400017000, 1, false, 0, 1, '["sent-first"]', false, 0, NULL, NULL, 'first part second part', '["first part", "second part"]');
INSERT INTO public.posts VALUES (11, 18, 12, 'matrix', 'ana', 'answer', 'c07a269334b020fc4fff39196347f402', 1767605400018000, 1767605400018000, 0, false, 0, 0, NULL, false, 0, NULL, NULL, 'with a file', NULL);
INSERT INTO public.posts VALUES (12, 18, 12, 'matrix', 'ana', 'file', '2271b8f4f3f1394f59442e747e6800c1', 1767605400018000, 1767605400018000, NULL, false, 0, 0, NULL, false, 0, NULL, NULL, 'report.txt', NULL);
INSERT INTO public.procrastinate_events VALUES (1, 1, 'deferred', '2026-12-26 13:02:58.6413+00');
INSERT INTO public.procrastinate_events VALUES (2, 2, 'deferred', '2026-12-26 13:02:58.848968+00');
INSERT INTO public.procrastinate_events VALUES (3, 3, 'deferred', '2026-12-26 13:02:58.891876+00');
INSERT INTO public.procrastinate_events VALUES (6, 6, 'deferred', '2026-12-26 13:02:59.016506+00');
INSERT INTO public.procrastinate_events VALUES (8, 8, 'deferred', '2026-12-26 13:02:59.046217+00');
INSERT INTO public.procrastinate_events VALUES (13, 12, 'deferred', '2026-12-26 13:02:59.180035+00');
INSERT INTO public.procrastinate_events VALUES (14, 13, 'deferred', '2026-12-26 13:02:59.21611+00');
INSERT INTO public.procrastinate_events VALUES (15, 14, 'deferred', '2026-12-26 13:02:59.249833+00');
INSERT INTO public.procrastinate_events VALUES (16, 15, 'deferred', '2026-12-26 13:02:59.322299+00');
INSERT INTO public.procrastinate_events VALUES (17, 16, 'deferred', '2026-12-26 13:02:59.322299+00');
INSERT INTO public.procrastinate_events VALUES (18, 17, 'deferred', '2026-12-26 13:02:59.333536+00');
INSERT INTO public.procrastinate_jobs VALUES (1, 'any', 'turn', 0, NULL, '1', '{"request_id": 1}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (2, 'any', 'turn', 0, NULL, '3', '{"request_id": 3}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (3, 'any', 'turn', 0, NULL, '5', '{"request_id": 5}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (6, 'any', 'turn', 0, NULL, '9', '{"request_id": 9}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (8, 'any', 'turn', -1, NULL, '10', '{"request_id": 10}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (12, 'any', 'turn', -2, NULL, '16', '{"request_id": 16}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (13, 'any', 'turn', -2, NULL, '17', '{"request_id": 17}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (14, 'any', 'turn', -2, NULL, '18', '{"request_id": 18}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (15, 'any', 'turn', -2, NULL, '11', '{"request_id": 11}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (16, 'any', 'turn', -3, NULL, '15', '{"request_id": 15}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.procrastinate_jobs VALUES (17, 'any', 'turn', -4, NULL, '22', '{"request_id": 22}', 'todo', NULL, 0, false, NULL);
INSERT INTO public.questions VALUES (1, 5, 1, 5, '{"title": "Run it?", "detail": "make", "options": [], "multiple": false, "rule": "Bash(make)"}', '{"granted": true, "chosen": [], "always": true, "why": ""}');
INSERT INTO public.questions VALUES (2, 5, 1, 7, '{"title": "Which?", "detail": "", "options": [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": ""}], "multiple": true, "rule": null}', NULL);
INSERT INTO public.requests VALUES (1, 'matrix', 'general', 'remembered', 'm1', 'ana', 1767605400000000, 1767605400001000, 1767605400001000, 1767605400000000, 'answered', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 1, NULL, 1, NULL, 0, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'answered', 'posted long ago');
INSERT INTO public.requests VALUES (2, 'slack', 'general', 't2', 'm2', 'eve', 1767605400001000, 1767605400002000, 1767605400002000, 1767605400001000, 'closed', 'not_allowed', 'slack:eve', 'Eve', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, NULL, NULL, NULL, NULL, 0, NULL, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'from a stranger', NULL);
INSERT INTO public.requests VALUES (3, 'matrix', 'general', 't3', 'm3', 'ana', 1767605400002000, 1767605400003000, 1767605400003000, 1767605400002000, 'closed', 'agent_failed', 'it broke', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 2, NULL, 1, NULL, 0, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'failed', NULL);
INSERT INTO public.requests VALUES (4, 'slack', 'general', 'locked', 'm4', 'ana', 1767605400003000, 1767605400004000, 1767605400004000, 1767605400003000, 'answered', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 3, NULL, 1, NULL, 0, NULL, NULL, 0, 0, 0, false, 0, NULL, NULL, false, '1on1', 'This thread is now yours alone, and I work in it with your credentials.');
INSERT INTO public.requests VALUES (5, 'slack', 'general', 'locked', 'm5', 'ana', 1767605400004000, 1767605400005000, 1767605400005000, 1767605400004000, 'running', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 3, 'ana', 1, 'working', 0, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'has an open question', NULL);
INSERT INTO public.requests VALUES (6, 'slack', 'general', 'locked', 'm6', 'ana', 1767605400005000, 1767605400006000, 1767605400006000, 1767605400005000, 'answered', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 3, 'ana', 1, NULL, 0, NULL, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'always', 'Going ahead.');
INSERT INTO public.requests VALUES (7, 'slack', 'general', 'locked', 'm7', 'ana', 1767605400006000, 1767605400007000, 1767605400007000, 1767605400006000, 'queued', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 3, 'ana', 1, NULL, 0, NULL, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'waits its turn', NULL);
INSERT INTO public.requests VALUES (8, 'slack', 'general', 'locked', 'm8', 'ben', 1767605400007000, 1767605400008000, 1767605400008000, 1767605400007000, 'queued', NULL, '', 'Ben', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 3, 'ana', 1, NULL, 0, NULL, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'from a guest', NULL);
INSERT INTO public.requests VALUES (10, 'matrix', 'general', 't10', 'm10', 'ana', 1767605400009000, 1767605400010000, 1767605400010000, 1767605400009000, 'running', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 5, NULL, 1, 'working', 1, NULL, 1767605400510000, 0, 2, 1, true, 0, 1, NULL, false, 'resumed', NULL);
INSERT INTO public.requests VALUES (9, 'matrix', 'general', 't9', 'm9', 'ana', 1767605400008000, 1767605400009000, 1767605400009000, 1767605400008000, 'queued', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 4, NULL, 1, 'aside', 0, 1767605400009000, NULL, 0, 2, 2, true, 0, 1, NULL, false, 'isolated', NULL);
INSERT INTO public.requests VALUES (12, 'matrix', 'pairing', 't12', 'm12', 'ana', 1767605400011000, 1767605400012000, 1767605400012000, 1767605400011000, 'running', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 7, NULL, 1, 'working', 0, 1767609000012000, 1767605400512000, 0, 1, 0, false, 0, 1, 'attached', false, 'taken', NULL);
INSERT INTO public.requests VALUES (13, 'matrix', 'pairing', 't13', 'm13', 'ana', 1767605400012000, 1767605400013000, 1767605400013000, 1767605400012000, 'queued', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 8, NULL, 1, 'offered', 0, 1767605400013000, 1767605400513000, 0, 0, 0, false, 0, NULL, NULL, false, 'offered', NULL);
INSERT INTO public.requests VALUES (14, 'matrix', 'general', 'remembered', 'm14', 'ana', 1767605400013000, 1767605400014000, 1767605400014000, 1767605400013000, 'queued', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, false, 1, NULL, 1, 'briefing', 0, 1767605400014000, 1767605400514000, 0, 0, 0, false, 0, NULL, NULL, false, 'to be briefed', NULL);
INSERT INTO public.requests VALUES (16, 'slack', 'general', 't16', 'm16', 'ana', 1767605400015000, 1767605400016000, 1767605400016000, 1767605400015000, 'answered', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 10, NULL, 1, NULL, 2, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'unknown outcome', 'perhaps posted');
INSERT INTO public.requests VALUES (17, 'slack', 'general', 't17', 'm17', 'ana', 1767605400016000, 1767605400017000, 1767605400017000, 1767605400016000, 'answered', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', NULL, NULL, NULL, false, false, true, 11, NULL, 1, NULL, 2, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'half posted', 'first part second part');
INSERT INTO public.requests VALUES (18, 'matrix', 'general', 't18', 'm18', 'ana', 1767605400017000, 1767605400018000, 1767605400018000, 1767605400017000, 'answered', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 12, NULL, 1, NULL, 2, NULL, NULL, 0, 1, 0, false, 0, 1, NULL, false, 'sends a file', 'with a file');
INSERT INTO public.requests VALUES (19, 'basecamp', 'general', 't19', 'm19', 'eve', 1767605400018000, 1767605400019000, 1767605400019000, 1767605400018000, 'seen', NULL, '', 'Eve', '', '{"kept": ["basecamp", 1]}', NULL, NULL, NULL, false, false, true, NULL, NULL, NULL, NULL, 1, 1767605400019000, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'a stranger''s pointer', NULL);
INSERT INTO public.requests VALUES (20, 'basecamp', 'general', 't20', 'm20', 'ana', 1767605400019000, 1767605400020000, 1767605400020000, 1767605400019000, 'seen', NULL, '', 'Ana', '', '{"kept": ["basecamp", 1]}', NULL, NULL, NULL, false, false, true, NULL, NULL, NULL, NULL, 0, 1767605400020000, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'a pointer', NULL);
INSERT INTO public.requests VALUES (21, 'matrix', 'general', 't21', 'm21', 'ana', 1767605400020000, 1767605400021000, 1767605400021000, 1767605400020000, 'admitted', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 13, NULL, 1, NULL, 0, NULL, 1767605400521000, 0, 0, 0, false, 0, NULL, NULL, false, 'on hold', NULL);
INSERT INTO public.requests VALUES (11, 'matrix', 'other', 't11', 'm11', 'ana', 1767605400010000, 1767605400011000, 1767605400011000, 1767605405010000, 'queued', NULL, '', 'Ana', '', '{"kept": ["matrix", 1]}', NULL, NULL, NULL, false, false, true, 6, NULL, 1, 'ready', 2, 1767605400021000, NULL, 0, 1, 0, true, 0, 1, NULL, false, 'held for a login', NULL);
INSERT INTO public.requests VALUES (15, 'slack', 'general', 't15', 'm15', 'ana', 1767605400014000, 1767605400015000, 1767605400015000, 1767605400014000, 'queued', NULL, '', 'Ana', '', '{"kept": ["slack", 1]}', '[{"name": "notes.txt", "size": 5, "ref": {"id": "F1"}}]', NULL, NULL, false, false, true, 9, NULL, 1, 'ready', 3, 1767605400021000, NULL, 0, 0, 0, false, 0, NULL, NULL, false, 'ready', NULL);
INSERT INTO public.requests VALUES (22, 'matrix', 'general', 't22', 'm22', 'ana', 1767605400021000, 1767605400021000, 1767605400021000, 1767605400021000, 'running', NULL, '', 'Ana', '', '{}', NULL, NULL, NULL, false, false, true, 14, NULL, 1, 'working', 4, NULL, 1767605400521000, 0, 1, 0, false, 0, 1, 'far-1', false, 'on a worker', NULL);
INSERT INTO public.runs VALUES (1, 1767605400000000, NULL, 'here', 1, '{"allow": ["basecamp:ana", "basecamp:ben", "local:ana", "local:ben", "matrix:ana", "matrix:ben", "slack:ana", "slack:ben"], "approvers": [], "with_credentials": ["slack:ana"], "schedules": [], "served": {"basecamp": [], "local": [], "matrix": [], "slack": []}, "channel_allow": {"slack:private": ["slack:ana"]}, "agent": "claude", "channel_agent": {"matrix:pairing": "attached", "matrix:other": "acp"}, "edit_interval": {"matrix": 10.0, "slack": 1.0}, "reacts": ["matrix"], "carries_files": ["matrix", "slack"], "follow_ups": ["slack"], "catch_up": 14400.0, "grace": 600.0, "resume": true, "resume_window": 43200.0, "resume_limit": 8, "resume_attempts": 3, "timeout": 3600.0, "context": "all", "approvals": true, "approval_timeout": 900.0, "max_text": 100000, "max_context": 50, "max_attachment": 25000000, "max_files": 3, "max_output": 10000000, "max_waiting": 1000, "max_rally": 250, "cost_per_request": null, "cost_per_person_per_day": null, "cost_per_day": 100.0}');
INSERT INTO public.seats VALUES (14, 'far-1');
INSERT INTO public.spend VALUES (1, 1, 1, 'matrix:ana', 1767605400001000, 10, 2, 0.25);
INSERT INTO public.spend VALUES (2, 16, 1, 'slack:ana', 1767605400016000, 10, 2, 0.25);
INSERT INTO public.spend VALUES (3, 17, 1, 'slack:ana', 1767605400017000, 10, 2, 0.25);
INSERT INTO public.threads VALUES (2, 'matrix', 'general', 't3', 1767605400002000, 1767605400003000, 'ana', NULL, NULL, false, 1, NULL, NULL, NULL, 'here', NULL, NULL, true, 0);
INSERT INTO public.threads VALUES (3, 'slack', 'general', 'locked', 1767605400003000, 1767605400008000, NULL, 'ana', '["Bash(make)"]', false, 1, 'of the locked thread', NULL, 'claude', 'here', NULL, NULL, false, 2);
INSERT INTO public.threads VALUES (4, 'matrix', 'general', 't9', 1767605400008000, 1767605400009000, 'ana', NULL, NULL, false, 2, NULL, NULL, NULL, 'here', NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (5, 'matrix', 'general', 't10', 1767605400009000, 1767605400010000, 'ana', NULL, NULL, false, 2, NULL, NULL, NULL, 'here', NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (6, 'matrix', 'other', 't11', 1767605400010000, 1767605400011000, 'ana', NULL, NULL, true, 1, NULL, NULL, NULL, 'here', NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (7, 'matrix', 'pairing', 't12', 1767605400011000, 1767605400012000, 'ana', NULL, NULL, false, 1, NULL, NULL, NULL, 'here', NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (8, 'matrix', 'pairing', 't13', 1767605400012000, 1767605400013000, 'ana', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (1, 'matrix', 'general', 'remembered', 1767605400000000, 1767605400014000, 'ana', NULL, NULL, false, 1, 'of answered', 'mark', 'claude', 'here', 1767605400000000, NULL, false, 1);
INSERT INTO public.threads VALUES (9, 'slack', 'general', 't15', 1767605400014000, 1767605400015000, 'ana', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (10, 'slack', 'general', 't16', 1767605400015000, 1767605400016000, 'ana', NULL, NULL, false, 1, 'of unknown outcome', 'mark', 'claude', 'here', 1767605400015000, NULL, true, 0);
INSERT INTO public.threads VALUES (11, 'slack', 'general', 't17', 1767605400016000, 1767605400017000, 'ana', NULL, NULL, false, 1, 'of half posted', 'mark', 'claude', 'here', 1767605400016000, NULL, true, 0);
INSERT INTO public.threads VALUES (12, 'matrix', 'general', 't18', 1767605400017000, 1767605400018000, 'ana', NULL, NULL, false, 1, NULL, NULL, 'claude', 'here', 1767605400017000, NULL, true, 0);
INSERT INTO public.threads VALUES (13, 'matrix', 'general', 't21', 1767605400020000, 1767605400021000, 'ana', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, 0);
INSERT INTO public.threads VALUES (14, 'matrix', 'general', 't22', 1767605400021000, 1767605400021000, 'ana', NULL, NULL, false, 1, NULL, NULL, NULL, 'far', NULL, NULL, false, 0);
INSERT INTO public.workers VALUES ('far-1', 'far', 4, 1767605400021000, true);
SELECT pg_catalog.setval('public.events_id_seq', 66, true);
SELECT pg_catalog.setval('public.files_id_seq', 2, true);
SELECT pg_catalog.setval('public.local_messages_id_seq', 1, true);
SELECT pg_catalog.setval('public.posts_id_seq', 12, true);
SELECT pg_catalog.setval('public.procrastinate_events_id_seq', 18, true);
SELECT pg_catalog.setval('public.procrastinate_jobs_id_seq', 17, true);
SELECT pg_catalog.setval('public.procrastinate_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('public.procrastinate_workers_id_seq', 1, false);
SELECT pg_catalog.setval('public.questions_id_seq', 2, true);
SELECT pg_catalog.setval('public.requests_id_seq', 22, true);
SELECT pg_catalog.setval('public.runs_id_seq', 1, true);
SELECT pg_catalog.setval('public.spend_id_seq', 3, true);
SELECT pg_catalog.setval('public.threads_id_seq', 14, true);
ALTER TABLE ONLY public.agent_holds
    ADD CONSTRAINT agent_holds_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.briefs
    ADD CONSTRAINT briefs_pkey PRIMARY KEY (request_id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_pkey PRIMARY KEY (chat);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.local_messages
    ADD CONSTRAINT local_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (owner, key);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.procrastinate_events
    ADD CONSTRAINT procrastinate_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);
ALTER TABLE ONLY public.procrastinate_workers
    ADD CONSTRAINT procrastinate_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.seats
    ADD CONSTRAINT seats_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY public.spend
    ADD CONSTRAINT spend_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
CREATE INDEX fronts_by_rank ON public.requests USING btree (place, rank) WHERE (place IS NOT NULL);
CREATE INDEX fronts_by_sender ON public.requests USING btree (place, sender, rank) WHERE (place IS NOT NULL);
CREATE INDEX fronts_by_thread ON public.requests USING btree (thread_id) WHERE (place IS NOT NULL);
CREATE INDEX idx_procrastinate_jobs_worker_not_null ON public.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::public.procrastinate_job_status));
CREATE INDEX idx_procrastinate_workers_last_heartbeat ON public.procrastinate_workers USING btree (last_heartbeat);
CREATE INDEX ix_events_request_id ON public.events USING btree (request_id);
CREATE INDEX ix_files_request_id ON public.files USING btree (request_id);
CREATE INDEX ix_local_messages_thread ON public.local_messages USING btree (thread);
CREATE INDEX ix_posts_request_id ON public.posts USING btree (request_id);
CREATE INDEX ix_posts_thread_id ON public.posts USING btree (thread_id);
CREATE INDEX ix_questions_request_id ON public.questions USING btree (request_id);
CREATE INDEX ix_spend_at ON public.spend USING btree (at);
CREATE INDEX ix_spend_request_id ON public.spend USING btree (request_id);
CREATE INDEX local_messages_by_key ON public.local_messages USING btree (key) WHERE (key IS NOT NULL);
CREATE INDEX posts_by_rank ON public.posts USING btree (chat, rank) WHERE (rank IS NOT NULL);
CREATE INDEX posts_by_sender ON public.posts USING btree (chat, sender, rank) WHERE (rank IS NOT NULL);
CREATE INDEX posts_due_by_kind ON public.posts USING btree (kind, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX posts_due_by_thread ON public.posts USING btree (thread_id, id) WHERE (due_at IS NOT NULL);
CREATE INDEX procrastinate_events_job_id_fkey_v1 ON public.procrastinate_events USING btree (job_id);
CREATE INDEX procrastinate_jobs_id_lock_idx_v1 ON public.procrastinate_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::public.procrastinate_job_status, 'doing'::public.procrastinate_job_status]));
CREATE UNIQUE INDEX procrastinate_jobs_lock_idx_v1 ON public.procrastinate_jobs USING btree (lock) WHERE (status = 'doing'::public.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_priority_idx_v1 ON public.procrastinate_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::public.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_queue_name_idx_v1 ON public.procrastinate_jobs USING btree (queue_name);
CREATE UNIQUE INDEX procrastinate_jobs_queueing_lock_idx_v1 ON public.procrastinate_jobs USING btree (queueing_lock) WHERE (status = 'todo'::public.procrastinate_job_status);
CREATE INDEX procrastinate_periodic_defers_job_id_fkey_v1 ON public.procrastinate_periodic_defers USING btree (job_id);
CREATE INDEX requests_by_age ON public.requests USING btree (purged, changed_at);
CREATE UNIQUE INDEX requests_by_message ON public.requests USING btree (chat, channel, message_id);
CREATE INDEX requests_by_sender ON public.requests USING btree (sender, chat, state);
CREATE INDEX requests_by_state ON public.requests USING btree (state, reason);
CREATE INDEX requests_by_subject ON public.requests USING btree (chat, channel, subject) WHERE (subject IS NOT NULL);
CREATE INDEX requests_by_thread ON public.requests USING btree (thread_id, state, made_at);
CREATE INDEX requests_to_signal ON public.requests USING btree (chat, signal_at) WHERE (signal_at IS NOT NULL);
CREATE INDEX threads_by_activity ON public.threads USING btree (chat, asked_at);
CREATE UNIQUE INDEX threads_by_key ON public.threads USING btree (chat, channel, key);
CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON public.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::public.procrastinate_job_status))) EXECUTE FUNCTION public.procrastinate_notify_queue_abort_job_v1();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON public.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::public.procrastinate_job_status)) EXECUTE FUNCTION public.procrastinate_notify_queue_job_inserted_v1();
CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON public.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION public.procrastinate_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON public.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION public.procrastinate_unlink_periodic_defers_v1();
CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON public.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::public.procrastinate_job_status))) EXECUTE FUNCTION public.procrastinate_trigger_function_scheduled_events_v1();
CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON public.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::public.procrastinate_job_status)) EXECUTE FUNCTION public.procrastinate_trigger_function_status_events_insert_v1();
CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON public.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION public.procrastinate_trigger_function_status_events_update_v1();
ALTER TABLE ONLY public.procrastinate_events
    ADD CONSTRAINT procrastinate_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.procrastinate_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES public.procrastinate_workers(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.procrastinate_jobs(id);
