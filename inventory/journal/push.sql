-- `seckill migrate` installs these functions.

-- Waits for another process's commit, but not for long, since one push serves many sales.
CREATE OR REPLACE FUNCTION seckill_wait_for_head(wanted integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '50ms' AS $$
BEGIN
    PERFORM FROM inventory_head WHERE chain = wanted FOR UPDATE;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Counts the movements in the ledgers of a chain's sales.
CREATE OR REPLACE FUNCTION seckill_count_movements(chain integer) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    IF chain > 0 THEN
        RETURN (SELECT ledger_head FROM inventory_sale WHERE id = chain);
    END IF;
    RETURN (SELECT sum(ledger_head) FROM inventory_sale WHERE campaign_id = -chain AND NOT draft);
END $$;

-- Pushes tails, and returns a row for each. Empty lines part the pushes, which come in the order of
-- their chains. A push has a heading, and then a line for each link. Tabs part a line's fields.
--
--   heading  the chain; the ID of Redis's last link; the movements of its ledgers that Redis has
--            applied; and whether to wait for the head's lock
--   link     number, ID, parent's ID, kind, time in ms; and then size, units and content. In a campaign,
--            the sale follows, and these four come again for each further sale. Each makes a row.
--
-- The outcome is 'committed' if Redis's last link is on PostgreSQL's chain, 'busy' if the head is
-- locked, and otherwise 'refused'. A link of the kind 'locked' stands for a change that one
-- transaction makes while it holds the head. Only that transaction may push it, as its `own_link`.
CREATE OR REPLACE FUNCTION seckill_push(pushes text, own_link bigint DEFAULT NULL)
RETURNS TABLE (outcome text, head_number bigint, head_id bigint)
-- Planning each statement anew would take longer than running it. A plan that is kept must suit a
-- table of any size, so each uses its index.
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    push text;
    lines text[];
    heading text[];
    link text[];
    its_chain integer;
    last_link bigint;
    recent bigint[];  -- These are the IDs of the head and of the links before it, newest first.
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    FOREACH push IN ARRAY string_to_array(pushes, E'\n\n') LOOP
        lines := string_to_array(push, E'\n');
        heading := string_to_array(lines[1], E'\t');
        its_chain := heading[1];
        last_link := heading[2];
        outcome := NULL;
        SELECT number, links INTO head_number, recent FROM inventory_head WHERE chain = its_chain;

        IF cardinality(lines) > 1 AND last_link <> ALL(recent) THEN
            SELECT number, links INTO head_number, recent
            FROM inventory_head WHERE chain = its_chain FOR UPDATE SKIP LOCKED;
            IF NOT FOUND THEN
                outcome := 'busy';
                IF heading[4]::boolean AND seckill_wait_for_head(its_chain) THEN
                    outcome := NULL;
                    SELECT number, links INTO head_number, recent FROM inventory_head WHERE chain = its_chain;
                END IF;
            END IF;
            -- Redis may sell a unit that came back, but only if PostgreSQL still knows of its return.
            IF outcome IS NULL AND heading[3]::bigint > coalesce(seckill_count_movements(its_chain), -1) THEN
                outcome := 'refused';
            END IF;

            IF outcome IS NULL THEN
                FOR i IN 2 .. cardinality(lines) LOOP
                    link := string_to_array(lines[i], E'\t');
                    CONTINUE WHEN link[3]::bigint <> recent[1];  -- Its parent is not the head.
                    EXIT WHEN link[4] = 'locked' AND link[2]::bigint IS DISTINCT FROM own_link;
                    head_number := link[1];
                    recent := link[2]::bigint || recent;
                    IF link[4] <> 'locked' THEN
                        INSERT INTO inventory_link (id, sale_id, number, kind, created_at, size, units, content)
                        SELECT recent[1] # (at - 6), coalesce(link[at + 3]::integer, its_chain), head_number, link[4],
                               to_timestamp(link[5]::bigint / 1000.0), link[at]::integer, link[at + 1]::jsonb, link[at + 2]
                        FROM generate_series(6, cardinality(link), 4) AS at;
                    END IF;
                END LOOP;
                UPDATE inventory_head SET number = head_number, links = recent[:64]
                WHERE chain = its_chain AND links[1] <> recent[1];
            END IF;
        END IF;

        head_id := recent[1];
        IF outcome IS NULL AND last_link = ANY(recent) THEN
            outcome := 'committed';
        ELSIF outcome IS NULL THEN  -- Other processes may have moved the head far on.
            outcome := CASE WHEN EXISTS (SELECT FROM inventory_link WHERE id = last_link)
                       THEN 'committed' ELSE 'refused' END;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
