CREATE TABLE textbook_stock (id integer PRIMARY KEY, stock integer NOT NULL, sold integer NOT NULL);
CREATE TABLE textbook_order (
    id bigint PRIMARY KEY,
    sale integer NOT NULL,
    buyer text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
