-- A ledger of schema 2 with writes in flight, as pg_dump wrote it.
CREATE TABLE public.sursa_keys (
    account text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    previous bigint NOT NULL,
    version bigint NOT NULL,
    state text NOT NULL,
    operation text NOT NULL,
    request text NOT NULL,
    generation bigint NOT NULL,
    rejected boolean NOT NULL,
    first_attempt_at bigint NOT NULL,
    credential text NOT NULL,
    host text NOT NULL,
    id text NOT NULL
);
CREATE TABLE public.sursa_members (
    account text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    previous bigint NOT NULL,
    stamp bigint NOT NULL,
    credential text NOT NULL,
    host text NOT NULL
);
CREATE TABLE public.sursa_mirrors (
    id bigint NOT NULL,
    previous bigint NOT NULL,
    stamp bigint NOT NULL,
    account text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL,
    has_target boolean NOT NULL,
    runs bigint NOT NULL,
    holder bigint NOT NULL,
    beats bigint NOT NULL,
    last_run bigint NOT NULL,
    last_success bigint NOT NULL
);
CREATE TABLE public.sursa_records (
    mirror bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    space bigint NOT NULL,
    pending boolean NOT NULL,
    version bigint NOT NULL,
    touched_in bigint NOT NULL,
    adopted boolean NOT NULL,
    wanted text NOT NULL,
    wanted_hash text NOT NULL,
    claimed text NOT NULL,
    claimed_hash text NOT NULL,
    written boolean NOT NULL,
    writers bigint NOT NULL,
    claim_id bigint NOT NULL,
    claimed_until bigint NOT NULL,
    late_until bigint NOT NULL,
    in_sursa boolean NOT NULL,
    id text NOT NULL,
    id_unsure boolean NOT NULL,
    failure_reason text NOT NULL,
    failure_status bigint NOT NULL,
    changed_at bigint NOT NULL,
    previous bigint NOT NULL,
    stamp bigint NOT NULL
);
CREATE TABLE public.sursa_schema (
    version bigint NOT NULL,
    unfinished_copy bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.sursa_webhooks (
    account text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    generation bigint NOT NULL,
    had_events boolean NOT NULL,
    wanted text NOT NULL,
    wanted_hash text NOT NULL,
    claimed text NOT NULL,
    claimed_hash text NOT NULL,
    written boolean NOT NULL,
    writers bigint NOT NULL,
    claim_id bigint NOT NULL,
    claimed_until bigint NOT NULL,
    late_until bigint NOT NULL,
    in_sursa boolean NOT NULL,
    id text NOT NULL,
    id_unsure boolean NOT NULL,
    failure_reason text NOT NULL,
    failure_status bigint NOT NULL,
    changed_at bigint NOT NULL,
    previous bigint NOT NULL,
    stamp bigint NOT NULL
);
INSERT INTO public.sursa_keys VALUES ('', 'article:0', 3560498306805012987, 2457532634243968341, 'done', 'cards.create_text', '1a63972b5f2cfb60902a05f19d6c5769', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'card_1');
INSERT INTO public.sursa_keys VALUES ('', 'article:1', 5626261339640664143, 7266106698887569933, 'done', 'cards.create_text', 'b8b1286025c15e1186ebabc6d34629a3', 1, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'card_2');
INSERT INTO public.sursa_keys VALUES ('', 'article:2', 0, 6093344446217414794, 'sent', 'cards.create_text', 'c5d088ceb5c4a68baaa6bd40120bcb1f', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', '');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:orders:0', 7071946209005048410, 919069280419065955, 'done', 'webhooks.create', '0dfccc61e652e949834bdf930ccab175', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_1');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:billing:0', 5357521990374664527, 630809690502987840, 'done', 'webhooks.create', 'e5aa7523415f801b69ee2f7fd1aa7ea3', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_2');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:billing:1', 5248956310730153209, 4748790176161234792, 'done', 'webhooks.create', 'ac06bfec058e1fd6f307f83626f9f907', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_3');
INSERT INTO public.sursa_members VALUES ('', 0, 0, 7855761072472803379, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0');
INSERT INTO public.sursa_members VALUES ('', 1, 0, 5018114274735609807, '0bf166f78bee1b6d96cb753d79068733', '127.0.0.1:0');
INSERT INTO public.sursa_members VALUES ('acme', 0, 0, 4910892457809050467, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0');
INSERT INTO public.sursa_mirrors VALUES (5953722881362609369, 0, 6595187087459622730, 'acme', 'help', '', false, 0, 0, 0, 0, 0);
INSERT INTO public.sursa_mirrors VALUES (2782026915328871803, 0, 7256077728840075049, 'acme', 'blog', '', false, 0, 0, 0, 0, 0);
INSERT INTO public.sursa_records VALUES (5953722881362609369, 'killed', 'acme', 0, true, 0, 0, false, 'content', 'cf2031473ac3dff60be1dc020abc5f94', 'content', 'cf2031473ac3dff60be1dc020abc5f94', false, 0, 0, 0, 946688580000000, true, 'card_7', true, '', 0, 946688400000000, 0, 7933198462868854313);
INSERT INTO public.sursa_records VALUES (5953722881362609369, 'leaving', 'acme', 0, true, 0, 0, false, 'removal', '', 'removal', '', false, 0, 0, 0, 946688460000000, true, 'card_8', false, '', 0, 946688400000000, 0, 2744766218387705090);
INSERT INTO public.sursa_records VALUES (5953722881362609369, 'lost', 'acme', 0, true, 0, 0, false, 'content', 'cf2031473ac3dff60be1dc020abc5f94', 'content', 'cf2031473ac3dff60be1dc020abc5f94', false, 0, 0, 0, 946688460000000, true, 'card_6', true, '', 0, 946688400000000, 0, 9132831454946908084);
INSERT INTO public.sursa_records VALUES (5953722881362609369, '"\"\u00e9/1\x00"', 'acme', 0, false, 0, 0, false, 'content', '4c23b38ea16e8bf5231ef375fdc2ba1b', 'content', '4c23b38ea16e8bf5231ef375fdc2ba1b', true, 0, 0, 0, 0, true, 'card_5', false, '', 0, 946688400000000, 0, 7637573238323210460);
INSERT INTO public.sursa_records VALUES (5953722881362609369, 'extra', 'acme', 0, false, 0, 0, false, 'content', '51a26617615a4bfba83e0518531d2337', 'content', '51a26617615a4bfba83e0518531d2337', true, 0, 0, 0, 0, true, 'card_4', false, '', 0, 946688400000000, 0, 1296526968295691311);
INSERT INTO public.sursa_records VALUES (5953722881362609369, 'done', 'acme', 0, false, 0, 0, false, 'content', '2d4af367cbf31d62ea0257f968bac34e', 'content', '2d4af367cbf31d62ea0257f968bac34e', true, 0, 0, 0, 0, true, 'card_3', false, '', 0, 946688400000000, 0, 6364561507764185897);
INSERT INTO public.sursa_records VALUES (2782026915328871803, 'post', 'acme', 0, false, 0, 0, false, 'content', '88969efbf4b38c661972ee4b25673ee8', 'content', '88969efbf4b38c661972ee4b25673ee8', true, 0, 0, 0, 0, true, 'card_9', false, '', 0, 946688400000000, 0, 3242136180579239139);
INSERT INTO public.sursa_schema VALUES (2, 0);
INSERT INTO public.sursa_webhooks VALUES ('', 'orders', 0, true, 'content', '0bcbbb1b4b75822c956c63a00878c6a5', 'content', '0bcbbb1b4b75822c956c63a00878c6a5', true, 0, 0, 0, 0, true, 'hook_1', false, '', 0, 0, 0, 5742598513385677498);
INSERT INTO public.sursa_webhooks VALUES ('', 'billing', 1, false, 'content', '497a0179478c062ab0acc7fa6d8640b1', 'content', '497a0179478c062ab0acc7fa6d8640b1', false, 0, 0, 0, 946688580000000, true, 'hook_3', false, '', 0, 946688400000000, 0, 5402404892283408422);
ALTER TABLE ONLY public.sursa_keys
    ADD CONSTRAINT sursa_keys_pkey PRIMARY KEY (account, key);
ALTER TABLE ONLY public.sursa_members
    ADD CONSTRAINT sursa_members_pkey PRIMARY KEY (account, "position");
ALTER TABLE ONLY public.sursa_mirrors
    ADD CONSTRAINT sursa_mirrors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sursa_records
    ADD CONSTRAINT sursa_records_pkey1 PRIMARY KEY (account, space, key);
ALTER TABLE ONLY public.sursa_webhooks
    ADD CONSTRAINT sursa_webhooks_pkey PRIMARY KEY (account, key);
CREATE INDEX sursa_mirrors_by_account ON public.sursa_mirrors USING btree (account);
CREATE INDEX sursa_records_by_mirror ON public.sursa_records USING btree (mirror, key);
