CREATE TABLE textbook_stock (id integer PRIMARY KEY, stock integer NOT NULL, sale integer NOT NULL);
CREATE TABLE textbook_order (
    id bigint PRIMARY KEY,
    stock_id integer NOT NULL,
    buyer text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (stock_id, buyer)
);
