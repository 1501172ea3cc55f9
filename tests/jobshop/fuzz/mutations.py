"""Valid shops and plans, and the ways in which they get damaged."""

import json

TEXTS = {
    "shop.fjs": "3 3 1.5\n2 1 1 4 2 1 6 3 7.5\n1 2 2 0 3 9\n3 1 3 2 1 2 5 2 1 1 2 8",
    "shop.txt": "# jobs, machines\n3 3\n0 4 1 2 2 7\n2 1 0 3 -1 -1\n1 5 2 2 0 6",
    "shop.dat": " +++++\n instance ab1\n +++++\n A title\n2 2\n0 4 1 2\n1 3 0 1\n +++++",
}
FACTORY = {
    "orders": """order,product,quantity,release,due,deadline,weight,rush,needs,status
A,Shaft,10,2027-03-25 06:00,2027-03-25,,2,no,,open
B,Pump,2,2027-03-25 06:00,2027-03-30 12:00,2027-04-09,1,yes,A;C,open
C,Shaft,4,2027-03-25 08:00,2027-03-31,,1,no,,open""",
    "routings": """product,operation,work centre,setup (min),run per piece (min),family,skill,wait (h),outside,after,may pause
Shaft,10,Lathe,20,10,steel,,0.5,,,yes
Shaft,20,,,,,,,4 h,,
Pump,10,Bench,0,60,brass,fitting,,,,no
Pump,20,Lathe,5,2,brass,,,,start,
Pump,30,Bench,5,1,brass,welding,,,10;20,""",
    "machines": """machine,work centre,calendar,efficiency,family
L1,Lathe,day,0.8,brass
L2,Lathe,long,120%,
B1,Bench,long,,""",
    "workers": "worker,skills,calendar,efficiency\nW1,fitting;welding,day,1\nW2,welding,long,0.9",
    "shifts": "calendar,days,from,to\nday,Mon-Fri,06:00,14:00\nlong,Mon-Thu;Sat,6 am,02:00",
    "holidays": "calendar,first day,last day\nall,2027-03-26,2027-03-29\nday,2027-04-02,",
    "overtime": "calendar,start,end\nday,2027-03-27 06:00,2027-03-27 10:00",
    "closed": """machine,worker,start,end,every
L1,,2027-03-25 12:00,2027-03-25 12:30,day
,W2,2027-03-30 06:00,2027-03-30 09:00,""",
    "changeovers": "from,to,duration (min),machine\nsteel,brass,15,Lathe\n*,*,5,",
    "pins": "order,operation,machine,worker,start\nB,20,L2,,\nB,30,,W1,",
    "progress": """order,operation,machine,start date,start time,end,remaining,quantity done,status
A,10,L1,2027-03-25,06:00,2027-03-25 08:40,,10,done
C,10,L2,2027-03-25,08:10,,20 min,,""",
}
ONE_TABLE = {
    "orders": """order,operation,machine,worker,duration,release,due,family,after,not before
A,cut,Saw,Al,45,0,200,steel,,
A,mill,M1,,20,,,,,50
A,mill,M2,Bo,26,,,,,
B,cut,Saw,Bo,30,10,90,brass,,
B,drill,M1;M2,,9.5,,,,start,""",
    "changeovers": "from,steel,brass\nsteel,0,20\nbrass,35,0",
    "closed": "machine,start,end,every\nall,100,120,200\nSaw,5,8,",
    "pins": "order,operation,start\nB,drill,330",
}
# fmt: off
CELLS = [
    "", " ", "0", "-1", "1", "0.5", "1,5", "1e-300", "1e9", "1e13", "1e308", "1e999", "-0", "nan",
    "inf", "9" * 25, "9" * 400, "9" * 400 + ":00", "9" * 5_000 + " min", "²", "٣", "x", "é中", "\x00",
    "=A1", "#N/A", "*", "all", "start", "none", ";", ";;A", "A;A", "A,B", "(outside)", "yes", "done",
    "cancelled", "50%", "0%", "1:30", "24:00", "25:61", "00:00", "3 pm", "1 s", "90 min", "0 h",
    "9999 weeks", "day", "Sun-Mon", "Mon-", "2027-03-25", "2027-03-28 02:30", "2027-02-30",
    "03/04/2027", "0001-01-01", "1899-12-31 06:00:00", "1970-01-01 00:00", "2227-01-01 06:00",
    "9999-12-31", "9999-12-31 23:59", "2027-03-25T06:00+01:00", "2027-03-25 06:00Z", "46471", "20270325",
]
VALUES = [None, True, -1, 1e308, float("nan"), "", "x", "\ud800", [], [[]], [1], {}, {"a": 1}, 10**30]
# fmt: on


def damaged_rows(text, random, separator=","):
    """A table with one change: to a cell, a row, a column, or where it ends."""
    rows = [line.split(separator) for line in text.split("\n")]
    row = random.choice(rows)
    column = random.randrange(len(row))
    odd = random.choice(CELLS if random.random() < 0.75 else random.choice(rows))
    odd = f'"{odd}"' if separator in odd and separator != " " else odd
    match random.randrange(12):
        case 0:
            rows.remove(row)
        case 1:
            rows.append(row)
        case 2:
            rows = [own[:column] + own[column + 1 :] for own in rows]
        case 3:
            return text[: random.randrange(len(text) + 1)]
        case 4 | 5:
            for own in rows[1:]:
                own[column : column + 1] = [odd]
        case _:
            row[column] = odd
    return "\n".join(map(separator.join, rows))


def damaged_json(text, random):
    """A document that is cut short, or in which one value is odd or missing."""
    document = json.loads(text)
    owner = random.choice([document, document["operations"], *document["operations"][:3]])
    key = random.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
    match random.randrange(8):
        case 0:
            return text[: random.randrange(len(text))]
        case 1:
            del owner[key]
        case _:
            owner[key] = random.choice(random.choice([CELLS, VALUES]))
    return json.dumps(document)
