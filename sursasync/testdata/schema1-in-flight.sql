-- A ledger of schema 1 with writes in flight, as pg_dump wrote it.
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
CREATE TABLE public.sursa_records (
    account text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    previous bigint NOT NULL,
    version bigint NOT NULL,
    mirror text NOT NULL,
    state text NOT NULL,
    content text NOT NULL,
    card_id text NOT NULL,
    card_id_unsure boolean NOT NULL,
    late_until bigint NOT NULL,
    stray_content text NOT NULL,
    stray_until bigint NOT NULL
);
CREATE TABLE public.sursa_schema (
    version bigint NOT NULL
);
INSERT INTO public.sursa_keys VALUES ('', 'article:0', 3560498306805012987, 2457532634243968341, 'done', 'cards.create_text', '1a63972b5f2cfb60902a05f19d6c5769', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'card_1');
INSERT INTO public.sursa_keys VALUES ('', 'article:1', 5626261339640664143, 7266106698887569933, 'done', 'cards.create_text', 'b8b1286025c15e1186ebabc6d34629a3', 1, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'card_2');
INSERT INTO public.sursa_keys VALUES ('', 'article:2', 0, 6093344446217414794, 'sent', 'cards.create_text', 'c5d088ceb5c4a68baaa6bd40120bcb1f', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', '');
INSERT INTO public.sursa_keys VALUES ('', ' account', 6623266136814768603, 2689163642414544177, 'sent', '', '', 0, false, 0, '', '', 'f02a9101fff6d01c55264b7928353766@127.0.0.1:0 0bf166f78bee1b6d96cb753d79068733@127.0.0.1:0 ');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:orders:0', 7071946209005048410, 919069280419065955, 'done', 'webhooks.create', '0dfccc61e652e949834bdf930ccab175', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_1');
INSERT INTO public.sursa_keys VALUES ('', ' sursa-go:webhook:orders', 0, 5742598513385677498, 'done', '', '0bcbbb1b4b75822c956c63a00878c6a5+events', 0, false, 0, '', '', 'hook_1');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:billing:0', 5357521990374664527, 630809690502987840, 'done', 'webhooks.create', 'e5aa7523415f801b69ee2f7fd1aa7ea3', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_2');
INSERT INTO public.sursa_keys VALUES ('', 'sursa-go:webhook:billing:1', 5248956310730153209, 4748790176161234792, 'done', 'webhooks.create', 'ac06bfec058e1fd6f307f83626f9f907', 0, false, 946684800000000, 'f02a9101fff6d01c55264b7928353766', '127.0.0.1:0', 'hook_3');
INSERT INTO public.sursa_keys VALUES ('acme', ' account', 0, 2193313339664267645, 'sent', '', '', 0, false, 0, '', '', 'f02a9101fff6d01c55264b7928353766@127.0.0.1:0 ');
INSERT INTO public.sursa_keys VALUES ('', ' sursa-go:webhook:billing', 1474264048209081706, 5402404892283408422, 'sent', '', '497a0179478c062ab0acc7fa6d8640b1', 1, false, 946688400000000, '', '', 'hook_3');
INSERT INTO public.sursa_records VALUES ('acme', 'done', 101770102144902873, 6364561507764185897, 'help', 'matching', '2d4af367cbf31d62ea0257f968bac34e', 'card_3', false, 0, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'extra', 4587062951662621485, 1296526968295691311, 'help', 'matching', '51a26617615a4bfba83e0518531d2337', 'card_4', false, 0, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', '"\"\u00e9/1\x00"', 7916748480828851875, 7637573238323210460, 'help', 'matching', '4c23b38ea16e8bf5231ef375fdc2ba1b', 'card_5', false, 0, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'post', 1551253581843546256, 3242136180579239139, 'blog', 'matching', '88969efbf4b38c661972ee4b25673ee8', 'card_9', false, 0, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'lost', 4211791534753909722, 9132831454946908084, 'help', 'changing', 'cf2031473ac3dff60be1dc020abc5f94', 'card_6', true, 946688460000000, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'rejected', 7243975027176291403, 3156680570488671474, 'help', 'gone', '85a29d962b9d2bd8ec752e9c1f2f387e', '', true, 0, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'leaving', 4411922768454827593, 2744766218387705090, 'help', 'changing', 'deleted', 'card_8', false, 946688460000000, '', 0);
INSERT INTO public.sursa_records VALUES ('acme', 'killed', 3891540509366935320, 7933198462868854313, 'help', 'sending', 'cf2031473ac3dff60be1dc020abc5f94', 'card_7', true, 946688760000000, '', 0);
INSERT INTO public.sursa_schema VALUES (1);
ALTER TABLE ONLY public.sursa_keys
    ADD CONSTRAINT sursa_keys_pkey PRIMARY KEY (account, key);
ALTER TABLE ONLY public.sursa_records
    ADD CONSTRAINT sursa_records_pkey PRIMARY KEY (account, key);
