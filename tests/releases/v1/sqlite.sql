BEGIN TRANSACTION;
CREATE TABLE agent_holds (
	account TEXT NOT NULL, 
	cause VARCHAR(32) NOT NULL, 
	since BIGINT NOT NULL, 
	tries INTEGER NOT NULL, 
	retry_at BIGINT NOT NULL, 
	resets_at BIGINT, 
	PRIMARY KEY (account)
);
INSERT INTO "agent_holds" VALUES('acp','login',1767605400011000,1,1767605405011000,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE briefs (
	request_id INTEGER NOT NULL, 
	quotes JSON NOT NULL, 
	gaps JSON NOT NULL, 
	PRIMARY KEY (request_id)
);
INSERT INTO "briefs" VALUES(15,'[{"sender": "ben", "sender_name": "Ben", "text": "said before", "made_at": "2026-01-05T09:30:00.015000+00:00", "ours": false, "from_bot": false}]','["A gap."]');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	request_id INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	what TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "events" VALUES(1,1,1767605400001000,'admitted','');
INSERT INTO "events" VALUES(2,1,1767605400001000,'queued','');
INSERT INTO "events" VALUES(3,1,1767605400001000,'running','attempt 1');
INSERT INTO "events" VALUES(4,1,1767605400001000,'answered','');
INSERT INTO "events" VALUES(5,2,1767605400002000,'closed','not_allowed: slack:eve');
INSERT INTO "events" VALUES(6,3,1767605400003000,'admitted','');
INSERT INTO "events" VALUES(7,3,1767605400003000,'queued','');
INSERT INTO "events" VALUES(8,3,1767605400003000,'running','attempt 1');
INSERT INTO "events" VALUES(9,3,1767605400003000,'closed','agent_failed: it broke');
INSERT INTO "events" VALUES(10,4,1767605400004000,'admitted','');
INSERT INTO "events" VALUES(11,4,1767605400004000,'answered','');
INSERT INTO "events" VALUES(12,5,1767605400005000,'admitted','');
INSERT INTO "events" VALUES(13,5,1767605400005000,'queued','');
INSERT INTO "events" VALUES(14,5,1767605400005000,'running','attempt 1');
INSERT INTO "events" VALUES(15,5,1767605400005000,'asked','Run it?');
INSERT INTO "events" VALUES(16,6,1767605400006000,'admitted','');
INSERT INTO "events" VALUES(17,5,1767605400006000,'granted','by slack:ana');
INSERT INTO "events" VALUES(18,6,1767605400006000,'answered','');
INSERT INTO "events" VALUES(19,5,1767605400006000,'asked','Which?');
INSERT INTO "events" VALUES(20,7,1767605400007000,'admitted','');
INSERT INTO "events" VALUES(21,7,1767605400007000,'queued','');
INSERT INTO "events" VALUES(22,8,1767605400008000,'admitted','');
INSERT INTO "events" VALUES(23,8,1767605400008000,'queued','');
INSERT INTO "events" VALUES(24,9,1767605400009000,'admitted','');
INSERT INTO "events" VALUES(25,9,1767605400009000,'queued','');
INSERT INTO "events" VALUES(26,9,1767605400009000,'running','attempt 1');
INSERT INTO "events" VALUES(27,9,1767605400009000,'interrupted','killed');
INSERT INTO "events" VALUES(28,9,1767605400009000,'queued','to resume after an interruption');
INSERT INTO "events" VALUES(29,9,1767605400009000,'running','attempt 2');
INSERT INTO "events" VALUES(30,9,1767605400009000,'interrupted','killed');
INSERT INTO "events" VALUES(31,9,1767605400009000,'queued','to resume after an interruption');
INSERT INTO "events" VALUES(32,10,1767605400010000,'admitted','');
INSERT INTO "events" VALUES(33,10,1767605400010000,'queued','');
INSERT INTO "events" VALUES(34,10,1767605400010000,'running','attempt 1');
INSERT INTO "events" VALUES(35,10,1767605400010000,'interrupted','killed');
INSERT INTO "events" VALUES(36,10,1767605400010000,'queued','to resume after an interruption');
INSERT INTO "events" VALUES(37,10,1767605400010000,'running','attempt 2');
INSERT INTO "events" VALUES(38,11,1767605400011000,'admitted','');
INSERT INTO "events" VALUES(39,11,1767605400011000,'queued','');
INSERT INTO "events" VALUES(40,11,1767605400011000,'running','attempt 1');
INSERT INTO "events" VALUES(41,11,1767605400011000,'queued','held until 2026-01-05T09:30:05Z: the agent''s login has expired or is missing');
INSERT INTO "events" VALUES(42,12,1767605400012000,'admitted','');
INSERT INTO "events" VALUES(43,12,1767605400012000,'queued','');
INSERT INTO "events" VALUES(44,12,1767605400012000,'running','attempt 1');
INSERT INTO "events" VALUES(45,13,1767605400013000,'admitted','');
INSERT INTO "events" VALUES(46,13,1767605400013000,'queued','');
INSERT INTO "events" VALUES(47,14,1767605400014000,'admitted','');
INSERT INTO "events" VALUES(48,14,1767605400014000,'queued','');
INSERT INTO "events" VALUES(49,15,1767605400015000,'admitted','');
INSERT INTO "events" VALUES(50,15,1767605400015000,'queued','');
INSERT INTO "events" VALUES(51,16,1767605400016000,'admitted','');
INSERT INTO "events" VALUES(52,16,1767605400016000,'queued','');
INSERT INTO "events" VALUES(53,16,1767605400016000,'running','attempt 1');
INSERT INTO "events" VALUES(54,16,1767605400016000,'answered','');
INSERT INTO "events" VALUES(55,17,1767605400017000,'admitted','');
INSERT INTO "events" VALUES(56,17,1767605400017000,'queued','');
INSERT INTO "events" VALUES(57,17,1767605400017000,'running','attempt 1');
INSERT INTO "events" VALUES(58,17,1767605400017000,'answered','');
INSERT INTO "events" VALUES(59,18,1767605400018000,'admitted','');
INSERT INTO "events" VALUES(60,18,1767605400018000,'queued','');
INSERT INTO "events" VALUES(61,18,1767605400018000,'running','attempt 1');
INSERT INTO "events" VALUES(62,18,1767605400018000,'answered','');
INSERT INTO "events" VALUES(63,21,1767605400021000,'admitted','');
CREATE TABLE feeds (
	chat TEXT NOT NULL, 
	checkpoint JSON, 
	polled_at BIGINT, 
	error TEXT, 
	gap TEXT, 
	PRIMARY KEY (chat)
);
INSERT INTO "feeds" VALUES('basecamp','{"source": "inbox:1000002", "position": "a.999-inbox-1000002.0aa618a6dd0dbe02.1", "last": 1, "floor": "2026-12-26T13:02:51Z", "replaying": false}',1767605400021000,NULL,NULL);
INSERT INTO "feeds" VALUES('matrix','{"user": "@bot-a13a9a0f:localhost", "since": "s12_1_0_1_1_1_1_4_0_1_1_1_1_1", "invites": {}, "locked": []}',1767605400021000,NULL,NULL);
INSERT INTO "feeds" VALUES('slack','{"since": "1798290175.000000", "swept": "1798290175.000000"}',1767605400021000,NULL,NULL);
INSERT INTO "feeds" VALUES('local','{"after": 0}',1767605400021000,NULL,NULL);
CREATE TABLE files (
	id INTEGER NOT NULL, 
	request_id INTEGER NOT NULL, 
	post_id INTEGER, 
	name TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "files" VALUES(1,15,NULL,'notes.txt',X'6E6F746573');
INSERT INTO "files" VALUES(2,18,12,'report.txt',X'007265706F7274');
CREATE TABLE local_messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	made_at BIGINT NOT NULL, 
	"key" TEXT, 
	reply_to INTEGER, 
	text TEXT NOT NULL
);
INSERT INTO "local_messages" VALUES(1,'typed','ana',1767605400020000,NULL,NULL,'said while down');
CREATE TABLE notes (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (owner, "key")
);
INSERT INTO "notes" VALUES('schedules','daily','{"timing": "@daily UTC", "since": "2026-01-05T09:30:00+00:00"}');
INSERT INTO "notes" VALUES('operator','hold','true');
CREATE TABLE posts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	request_id INTEGER NOT NULL, 
	thread_id INTEGER NOT NULL, 
	chat TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	"key" TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	due_at BIGINT, 
	rank BIGINT, 
	notify BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	delivered INTEGER NOT NULL, 
	messages JSON, 
	unsure BOOLEAN NOT NULL, 
	tries INTEGER NOT NULL, 
	error TEXT, 
	made_at BIGINT, 
	text TEXT NOT NULL, 
	parts JSON
);
INSERT INTO "posts" VALUES(1,1,1,'matrix','ana','answer','56f86f158f94c30c8f0a650c867970db',1767605400001000,NULL,NULL,0,0,1,'["sent-1"]',0,0,NULL,1767605400005000,'posted long ago',NULL);
INSERT INTO "posts" VALUES(2,3,2,'matrix','ana','notice','062354be7782a8b63826c8d43f1ca1fb',1767605400003000,NULL,NULL,0,0,1,'["sent-2"]',0,0,NULL,1767605400005000,'The agent failed before it could answer. My operator can see why.',NULL);
INSERT INTO "posts" VALUES(3,4,3,'slack','ana','answer','708a7b1adec322b8b2ec102b88656ed4',1767605400004000,NULL,NULL,0,0,1,'["sent-3"]',0,0,NULL,1767605400005000,'This thread is now yours alone, and I work in it with your credentials.',NULL);
INSERT INTO "posts" VALUES(4,5,3,'slack','ana','draft','ec46d188a2cbc83d6867fd696121a48d',1767605400005000,NULL,NULL,0,0,1,'["sent-4"]',0,0,NULL,1767605400005000,'Half an answer',NULL);
INSERT INTO "posts" VALUES(5,5,3,'slack','ana','question','73e8dd48ef80fc4f0a5e2568a1a9d780',1767605400005000,NULL,NULL,1,0,1,'["sent-5"]',0,0,NULL,1767605400005000,'**Run it?**

```
make
```

Reply with `yes`, `no`, or `always` to allow `Bash(make)` for the rest of this thread. Silence for 15 min is a no.',NULL);
INSERT INTO "posts" VALUES(6,6,3,'slack','ana','answer','8cf971d9cd0c2c4f8ccae2a333ac0ec7',1767605400006000,NULL,NULL,0,0,1,'["sent-6"]',0,0,NULL,1767605400015000,'Going ahead.',NULL);
INSERT INTO "posts" VALUES(7,5,3,'slack','ana','question','a54d0e725492fa43047c06c361c6bfe8',1767605400006000,NULL,NULL,1,0,1,'["sent-7"]',0,0,NULL,1767605400015000,'**Which?**

1. Red: warm
2. Blue

Reply with the numbers, with commas. Silence for 15 min is a no.',NULL);
INSERT INTO "posts" VALUES(8,11,6,'matrix','ana','remark','f64abf58b4c8b37dbf8339d4fd127eb6',1767605400011000,NULL,NULL,0,0,1,'["sent-8"]',0,0,NULL,1767605400015000,'This has to wait: the agent''s login has expired or is missing. I will carry on by myself once I can.',NULL);
INSERT INTO "posts" VALUES(9,16,10,'slack','ana','answer','66c0589ec01126026e7f3026ff7954fb',1767605400016000,1767605400016000,0,0,0,0,NULL,1,0,NULL,NULL,'perhaps posted',NULL);
INSERT INTO "posts" VALUES(10,17,11,'slack','ana','answer','1935022c97205ea9b6ce360f56c35b7c',1767605400017000,1767605400017000,1,0,0,1,'["sent-first"]',0,0,NULL,NULL,'first part second part','["first part", "second part"]');
INSERT INTO "posts" VALUES(11,18,12,'matrix','ana','answer','c07a269334b020fc4fff39196347f402',1767605400018000,1767605400018000,0,0,0,0,NULL,0,0,NULL,NULL,'with a file',NULL);
INSERT INTO "posts" VALUES(12,18,12,'matrix','ana','file','2271b8f4f3f1394f59442e747e6800c1',1767605400018000,1767605400018000,NULL,0,0,0,NULL,0,0,NULL,NULL,'report.txt',NULL);
CREATE TABLE questions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	request_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	post_id INTEGER NOT NULL, 
	question JSON NOT NULL, 
	decision JSON
);
INSERT INTO "questions" VALUES(1,5,1,5,'{"title": "Run it?", "detail": "make", "options": [], "multiple": false, "rule": "Bash(make)"}','{"granted": true, "chosen": [], "always": true, "why": ""}');
INSERT INTO "questions" VALUES(2,5,1,7,'{"title": "Which?", "detail": "", "options": [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": ""}], "multiple": true, "rule": null}',NULL);
CREATE TABLE receipts (
	writer TEXT NOT NULL, 
	serial BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (writer)
);
CREATE TABLE requests (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	chat TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	message_id TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	made_at BIGINT NOT NULL, 
	seen_at BIGINT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	age_from BIGINT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	reason VARCHAR(32), 
	detail TEXT NOT NULL, 
	sender_name TEXT NOT NULL, 
	url TEXT NOT NULL, 
	ref JSON, 
	attachments JSON, 
	subject TEXT, 
	authors JSON, 
	from_bot BOOLEAN NOT NULL, 
	implied BOOLEAN NOT NULL, 
	opens_thread BOOLEAN NOT NULL, 
	thread_id INTEGER, 
	owner TEXT, 
	admitted_by INTEGER, 
	place VARCHAR(32), 
	rank BIGINT NOT NULL, 
	due_at BIGINT, 
	signal_at BIGINT, 
	look_ups INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	deaths INTEGER NOT NULL, 
	interrupted BOOLEAN NOT NULL, 
	retries INTEGER NOT NULL, 
	run_id INTEGER, 
	worker TEXT, 
	purged BOOLEAN NOT NULL, 
	text TEXT NOT NULL, 
	answer TEXT
);
INSERT INTO "requests" VALUES(1,'matrix','general','remembered','m1','ana',1767605400000000,1767605400001000,1767605400001000,1767605400000000,'answered',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,1,NULL,1,NULL,0,NULL,NULL,0,1,0,0,0,1,NULL,0,'answered','posted long ago');
INSERT INTO "requests" VALUES(2,'slack','general','t2','m2','eve',1767605400001000,1767605400002000,1767605400002000,1767605400001000,'closed','not_allowed','slack:eve','Eve','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,NULL,NULL,NULL,NULL,0,NULL,NULL,0,0,0,0,0,NULL,NULL,0,'from a stranger',NULL);
INSERT INTO "requests" VALUES(3,'matrix','general','t3','m3','ana',1767605400002000,1767605400003000,1767605400003000,1767605400002000,'closed','agent_failed','it broke','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,2,NULL,1,NULL,0,NULL,NULL,0,1,0,0,0,1,NULL,0,'failed',NULL);
INSERT INTO "requests" VALUES(4,'slack','general','locked','m4','ana',1767605400003000,1767605400004000,1767605400004000,1767605400003000,'answered',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,3,NULL,1,NULL,0,NULL,NULL,0,0,0,0,0,NULL,NULL,0,'1on1','This thread is now yours alone, and I work in it with your credentials.');
INSERT INTO "requests" VALUES(5,'slack','general','locked','m5','ana',1767605400004000,1767605400005000,1767605400005000,1767605400004000,'running',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,3,'ana',1,'working',0,NULL,NULL,0,1,0,0,0,1,NULL,0,'has an open question',NULL);
INSERT INTO "requests" VALUES(6,'slack','general','locked','m6','ana',1767605400005000,1767605400006000,1767605400006000,1767605400005000,'answered',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,3,'ana',1,NULL,0,NULL,NULL,0,0,0,0,0,NULL,NULL,0,'always','Going ahead.');
INSERT INTO "requests" VALUES(7,'slack','general','locked','m7','ana',1767605400006000,1767605400007000,1767605400007000,1767605400006000,'queued',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,3,'ana',1,NULL,0,NULL,NULL,0,0,0,0,0,NULL,NULL,0,'waits its turn',NULL);
INSERT INTO "requests" VALUES(8,'slack','general','locked','m8','ben',1767605400007000,1767605400008000,1767605400008000,1767605400007000,'queued',NULL,'','Ben','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,3,'ana',1,NULL,0,NULL,NULL,0,0,0,0,0,NULL,NULL,0,'from a guest',NULL);
INSERT INTO "requests" VALUES(9,'matrix','general','t9','m9','ana',1767605400008000,1767605400009000,1767605400009000,1767605400008000,'queued',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,4,NULL,1,'aside',0,1767605400009000,NULL,0,2,2,1,0,1,NULL,0,'isolated',NULL);
INSERT INTO "requests" VALUES(10,'matrix','general','t10','m10','ana',1767605400009000,1767605400010000,1767605400010000,1767605400009000,'running',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,5,NULL,1,'working',1,NULL,1767605400510000,0,2,1,1,0,1,NULL,0,'resumed',NULL);
INSERT INTO "requests" VALUES(11,'matrix','other','t11','m11','ana',1767605400010000,1767605400011000,1767605400011000,1767605405010000,'queued',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,6,NULL,1,'ready',0,1767605405011000,NULL,0,1,0,1,0,1,NULL,0,'held for a login',NULL);
INSERT INTO "requests" VALUES(12,'matrix','pairing','t12','m12','ana',1767605400011000,1767605400012000,1767605400012000,1767605400011000,'running',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,7,NULL,1,'working',0,1767609000012000,1767605400512000,0,1,0,0,0,1,'attached',0,'taken',NULL);
INSERT INTO "requests" VALUES(13,'matrix','pairing','t13','m13','ana',1767605400012000,1767605400013000,1767605400013000,1767605400012000,'queued',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,8,NULL,1,'offered',0,1767605400013000,1767605400513000,0,0,0,0,0,NULL,NULL,0,'offered',NULL);
INSERT INTO "requests" VALUES(14,'matrix','general','remembered','m14','ana',1767605400013000,1767605400014000,1767605400014000,1767605400013000,'queued',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,0,1,NULL,1,'briefing',0,1767605400014000,1767605400514000,0,0,0,0,0,NULL,NULL,0,'to be briefed',NULL);
INSERT INTO "requests" VALUES(15,'slack','general','t15','m15','ana',1767605400014000,1767605400015000,1767605400015000,1767605400014000,'queued',NULL,'','Ana','','{"kept": ["slack", 1]}','[{"name": "notes.txt", "size": 5, "ref": {"id": "F1"}}]',NULL,NULL,0,0,1,9,NULL,1,'ready',1,1767605400015000,NULL,0,0,0,0,0,NULL,NULL,0,'ready',NULL);
INSERT INTO "requests" VALUES(16,'slack','general','t16','m16','ana',1767605400015000,1767605400016000,1767605400016000,1767605400015000,'answered',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,10,NULL,1,NULL,2,NULL,NULL,0,1,0,0,0,1,NULL,0,'unknown outcome','perhaps posted');
INSERT INTO "requests" VALUES(17,'slack','general','t17','m17','ana',1767605400016000,1767605400017000,1767605400017000,1767605400016000,'answered',NULL,'','Ana','','{"kept": ["slack", 1]}',NULL,NULL,NULL,0,0,1,11,NULL,1,NULL,2,NULL,NULL,0,1,0,0,0,1,NULL,0,'half posted','first part second part');
INSERT INTO "requests" VALUES(18,'matrix','general','t18','m18','ana',1767605400017000,1767605400018000,1767605400018000,1767605400017000,'answered',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,12,NULL,1,NULL,2,NULL,NULL,0,1,0,0,0,1,NULL,0,'sends a file','with a file');
INSERT INTO "requests" VALUES(19,'basecamp','general','t19','m19','eve',1767605400018000,1767605400019000,1767605400019000,1767605400018000,'seen',NULL,'','Eve','','{"kept": ["basecamp", 1]}',NULL,NULL,NULL,0,0,1,NULL,NULL,NULL,NULL,1,1767605400019000,NULL,0,0,0,0,0,NULL,NULL,0,'a stranger''s pointer',NULL);
INSERT INTO "requests" VALUES(20,'basecamp','general','t20','m20','ana',1767605400019000,1767605400020000,1767605400020000,1767605400019000,'seen',NULL,'','Ana','','{"kept": ["basecamp", 1]}',NULL,NULL,NULL,0,0,1,NULL,NULL,NULL,NULL,0,1767605400020000,NULL,0,0,0,0,0,NULL,NULL,0,'a pointer',NULL);
INSERT INTO "requests" VALUES(21,'matrix','general','t21','m21','ana',1767605400020000,1767605400021000,1767605400021000,1767605400020000,'admitted',NULL,'','Ana','','{"kept": ["matrix", 1]}',NULL,NULL,NULL,0,0,1,13,NULL,1,NULL,0,NULL,1767605400521000,0,0,0,0,0,NULL,NULL,0,'on hold',NULL);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	started_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	policy TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,1767605400000000,NULL,'here',1,'{"allow": ["basecamp:ana", "basecamp:ben", "local:ana", "local:ben", "matrix:ana", "matrix:ben", "slack:ana", "slack:ben"], "approvers": [], "with_credentials": ["slack:ana"], "schedules": [], "served": {"basecamp": [], "local": [], "matrix": [], "slack": []}, "channel_allow": {"slack:private": ["slack:ana"]}, "agent": "claude", "channel_agent": {"matrix:pairing": "attached", "matrix:other": "acp"}, "edit_interval": {"matrix": 10.0, "slack": 1.0}, "reacts": ["matrix"], "carries_files": ["matrix", "slack"], "follow_ups": ["slack"], "catch_up": 14400.0, "grace": 600.0, "resume": true, "resume_window": 43200.0, "resume_limit": 8, "resume_attempts": 3, "timeout": 3600.0, "context": "all", "approvals": true, "approval_timeout": 900.0, "max_text": 100000, "max_context": 50, "max_attachment": 25000000, "max_files": 3, "max_output": 10000000, "max_waiting": 1000, "max_rally": 250, "cost_per_request": null, "cost_per_person_per_day": null, "cost_per_day": 100.0}');
CREATE TABLE seats (
	thread_id INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	PRIMARY KEY (thread_id)
);
CREATE TABLE spend (
	id INTEGER NOT NULL, 
	request_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	person TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	cost FLOAT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "spend" VALUES(1,1,1,'matrix:ana',1767605400001000,10,2,0.25);
INSERT INTO "spend" VALUES(2,16,1,'slack:ana',1767605400016000,10,2,0.25);
INSERT INTO "spend" VALUES(3,17,1,'slack:ana',1767605400017000,10,2,0.25);
CREATE TABLE threads (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	chat TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	opened_at BIGINT NOT NULL, 
	asked_at BIGINT NOT NULL, 
	speaker TEXT, 
	owner TEXT, 
	grants JSON, 
	told_held BOOLEAN NOT NULL, 
	turns INTEGER NOT NULL, 
	transcript_id TEXT, 
	transcript_mark TEXT, 
	transcript_agent TEXT, 
	host TEXT, 
	seen_until BIGINT, 
	new_at BIGINT, 
	replied BOOLEAN NOT NULL, 
	rally INTEGER NOT NULL
);
INSERT INTO "threads" VALUES(1,'matrix','general','remembered',1767605400000000,1767605400014000,'ana',NULL,NULL,0,1,'of answered','mark','claude','here',1767605400000000,NULL,0,1);
INSERT INTO "threads" VALUES(2,'matrix','general','t3',1767605400002000,1767605400003000,'ana',NULL,NULL,0,1,NULL,NULL,NULL,'here',NULL,NULL,1,0);
INSERT INTO "threads" VALUES(3,'slack','general','locked',1767605400003000,1767605400008000,NULL,'ana','["Bash(make)"]',0,1,'of the locked thread',NULL,'claude','here',NULL,NULL,0,2);
INSERT INTO "threads" VALUES(4,'matrix','general','t9',1767605400008000,1767605400009000,'ana',NULL,NULL,0,2,NULL,NULL,NULL,'here',NULL,NULL,0,0);
INSERT INTO "threads" VALUES(5,'matrix','general','t10',1767605400009000,1767605400010000,'ana',NULL,NULL,0,2,NULL,NULL,NULL,'here',NULL,NULL,0,0);
INSERT INTO "threads" VALUES(6,'matrix','other','t11',1767605400010000,1767605400011000,'ana',NULL,NULL,1,1,NULL,NULL,NULL,'here',NULL,NULL,0,0);
INSERT INTO "threads" VALUES(7,'matrix','pairing','t12',1767605400011000,1767605400012000,'ana',NULL,NULL,0,1,NULL,NULL,NULL,'here',NULL,NULL,0,0);
INSERT INTO "threads" VALUES(8,'matrix','pairing','t13',1767605400012000,1767605400013000,'ana',NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "threads" VALUES(9,'slack','general','t15',1767605400014000,1767605400015000,'ana',NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "threads" VALUES(10,'slack','general','t16',1767605400015000,1767605400016000,'ana',NULL,NULL,0,1,'of unknown outcome','mark','claude','here',1767605400015000,NULL,1,0);
INSERT INTO "threads" VALUES(11,'slack','general','t17',1767605400016000,1767605400017000,'ana',NULL,NULL,0,1,'of half posted','mark','claude','here',1767605400016000,NULL,1,0);
INSERT INTO "threads" VALUES(12,'matrix','general','t18',1767605400017000,1767605400018000,'ana',NULL,NULL,0,1,NULL,NULL,'claude','here',1767605400017000,NULL,1,0);
INSERT INTO "threads" VALUES(13,'matrix','general','t21',1767605400020000,1767605400021000,'ana',NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0);
CREATE TABLE workers (
	name TEXT NOT NULL, 
	host TEXT NOT NULL, 
	concurrency INTEGER NOT NULL, 
	seen_at BIGINT NOT NULL, 
	stopped BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
CREATE UNIQUE INDEX threads_by_key ON threads (chat, channel, "key");
CREATE INDEX threads_by_activity ON threads (chat, asked_at);
CREATE INDEX requests_by_thread ON requests (thread_id, state, made_at);
CREATE INDEX requests_by_state ON requests (state, reason);
CREATE INDEX requests_by_subject ON requests (chat, channel, subject) WHERE subject IS NOT NULL;
CREATE INDEX fronts_by_rank ON requests (place, rank) WHERE place IS NOT NULL;
CREATE UNIQUE INDEX requests_by_message ON requests (chat, channel, message_id);
CREATE INDEX fronts_by_sender ON requests (place, sender, rank) WHERE place IS NOT NULL;
CREATE INDEX requests_to_signal ON requests (chat, signal_at) WHERE signal_at IS NOT NULL;
CREATE INDEX requests_by_age ON requests (purged, changed_at);
CREATE INDEX requests_by_sender ON requests (sender, chat, state);
CREATE INDEX fronts_by_thread ON requests (thread_id) WHERE place IS NOT NULL;
CREATE INDEX ix_events_request_id ON events (request_id);
CREATE INDEX ix_files_request_id ON files (request_id);
CREATE INDEX ix_posts_request_id ON posts (request_id);
CREATE INDEX posts_by_sender ON posts (chat, sender, rank) WHERE rank IS NOT NULL;
CREATE INDEX posts_by_rank ON posts (chat, rank) WHERE rank IS NOT NULL;
CREATE INDEX posts_due_by_thread ON posts (thread_id, id) WHERE due_at IS NOT NULL;
CREATE INDEX ix_posts_thread_id ON posts (thread_id);
CREATE INDEX posts_due_by_kind ON posts (kind, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ix_questions_request_id ON questions (request_id);
CREATE INDEX ix_spend_at ON spend (at);
CREATE INDEX ix_spend_request_id ON spend (request_id);
CREATE INDEX local_messages_by_key ON local_messages ("key") WHERE key IS NOT NULL;
CREATE INDEX ix_local_messages_thread ON local_messages (thread);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('requests',21);
INSERT INTO "sqlite_sequence" VALUES('threads',13);
INSERT INTO "sqlite_sequence" VALUES('posts',12);
INSERT INTO "sqlite_sequence" VALUES('questions',2);
INSERT INTO "sqlite_sequence" VALUES('local_messages',1);
COMMIT;
