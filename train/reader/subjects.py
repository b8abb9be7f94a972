"""What series are called, and what sentences call them: the matcher's training pairs. All of it is model-written."""

import random
from typing import NamedTuple


class Family(NamedTuple):
    """Phrases for one quantity, and the places whose closure stops it."""

    phrases: list[str]
    venues: list[str]


def _list(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def _families(text: str) -> list[Family]:
    lines = (line.partition("@") for line in text.replace("\n    ", " ").strip().splitlines())
    return [Family(_list(phrases), _list(venues)) for phrases, _, venues in lines]


# What is sold. Promotions raise these, and prices lower them.
TRADE = _families("""
sales, revenue, revenues, turnover, takings, units sold, items sold, orders, purchases, transactions, receipts, net
    sales, gross sales, sales volume, order volume, sell, sold, gmv, checkouts, online orders, store sales, shop
    sales, qty sold, sales revenue, order intake, billings, retail sales, online sales, sell units, baskets, buy,
    money, take money, units, sales numbers, till receipts, goods sold, products sold, sales activity, purchasing,
    sales units @ shop, store,
    supermarket, outlet, restaurant, cafe, bakery, pharmacy, kiosk, webshop, online store, showroom,
    market, bar, pub, canteen, dealership, boutique, mall, stall, tills, website, shops, stores, warehouse
rentals, bike rentals, hires, bike hires, cycle hire, rides, trips, riders, ridership, bikes rented, rent out, bikes,
    bike usage, bike demand, bicycle rentals, scooter rentals, car rentals, rental demand, rental volume, cyclists,
    rent, journeys, rental, bike trips, cycling, bike, bike hire, bike use, rent bikes, hire, bookings, rented
    @ bike scheme, scheme, bikes, docks, docking stations, stations, rental shop, shop, bike share system,
    fleet, kiosk, rental service, network
visitors, visits, footfall, foot traffic, attendance, guests, shoppers, admissions, entries, ticket sales, tickets,
    crowds, turnout, tourists, patrons, walk-ins, audience, spectators, tickets sold, arrivals, people, visit,
    visitor traffic, website traffic, visitation, attendees, crowd
    @ exhibition, aquarium, website, centre, museum, park, zoo, gallery, cinema, theatre, pool, gym, shop, store,
    mall, venue, stadium, castle, attraction, library
bookings, reservations, occupancy, room nights, guests, check-ins, overnight stays, stays, hotel bookings, rooms sold,
    covers, diners, appointments, occupancy rate, meals served @ hotel, restaurant, resort, hostel, campsite, salon,
    kitchen, booking system
passengers, ridership, boardings, journeys, trips, riders, travellers, passenger traffic, commuters, rides, pickups,
    pax, flights, departures, travel @ line, station, airport, metro, railway, ferry, bus service, terminal, route,
    trains, buses, runway
page views, pageviews, web traffic, site traffic, visits, sessions, clicks, hits, views, impressions, website
    visitors, unique visitors, visitors, active users, logins, dau, streams, engagement @ website, site, app,
    platform, portal, server, servers
signups, sign-ups, registrations, subscriptions, subscribers, new users, new customers, installs, downloads,
    conversions, leads, enrolments, applications, memberships, members, activations, new accounts @ website, app,
    platform, portal, registration form
shipments, deliveries, parcels, packages, dispatches, orders, units shipped, freight, cargo, pallets, containers, ship
    @ warehouse, depot, port, distribution centre, hub, terminal
""")
# What people or machines do, and a closure stops.
ACTIVITY = _families("""
load, electricity demand, power demand, electricity consumption, power consumption, energy use, energy consumption,
    kwh, electricity use, power usage, grid load, peak load, energy demand, electricity, power, energy, mw, power
    draw, mwh @
water use, water consumption, water demand, water usage, litres @
gas consumption, gas demand, gas use, heat demand, heating demand, fuel consumption, fuel use @
production, output, units produced, throughput, yield, produce, factory output, production volume, tonnage,
    manufacturing @ factory, plant, production line, line, mill, mine, refinery, machine, workshop, furnace, assembly
    line
generation, power generation, solar output, output, production, wind generation, solar generation, power output, solar
    power @ power plant, plant, turbine, turbines, solar farm, wind farm, reactor, generator, inverter
calls, call volume, support tickets, tickets, enquiries, inquiries, contacts, support requests, inbound calls, chats,
    queries, emails, messages, workload @ call centre, call center, help desk, hotline, phone lines, office,
    switchboard
requests, api calls, queries, server load, load, network traffic, qps, rps, request rate, bandwidth, jobs, events @
    server, servers, api, cluster, data centre, database, platform, website
cpu usage, cpu load, cpu, cpu utilization, utilisation, memory usage, disk usage, load, server load @ server, servers,
    cluster, machine
vehicles, road traffic, cars, traffic volume, traffic flow, vehicle traffic, crossings, congestion, trucks @ road,
    bridge, motorway, highway, tunnel, street, junction
pedestrians, foot traffic, footfall, passers-by, walkers, pedestrian traffic @ street, square, footbridge, path
patients, admissions, hospital admissions, emergency visits, attendances, consultations, appointments, bed occupancy,
    hospitalizations, surgeries, prescriptions @ clinic, hospital, ward, emergency department, surgery, practice
withdrawals, cash withdrawals, payments, transactions, transfers, deposits, cash demand @ bank, atm, branch, cash
    machine
""")
# Anything else. A sentence about one of these moves only a series of its own name.
OTHER = _families("""
price, prices, unit price, selling price, pricing, tariff, tariffs, fares, fees, ticket prices, rates, charges, spot
    price
share price, stock price, shares, close, closing price, stock market, equities, index, adj close
unemployment, unemployment rate, joblessness, jobless rate, jobless claims, layoffs
employment, payrolls, headcount, staff, workforce, employees, hiring, staffing, vacancies
inflation, cpi, consumer prices, inflation rate, cost of living
interest rates, interest rate, mortgage rates, bond yields, borrowing costs, base rate
exchange rate, dollar, euro, pound, currency, yen
gdp, economy, economic growth, gross domestic product, growth
wages, earnings, salaries, pay, salary, minimum wage, bonuses, pensions
costs, cost, expenses, spending, expenditure, overheads, spend, outgoings, operating costs, bills, opex
profit, profits, margin, margins, net income, income, ebitda, dividends
taxes, tax, vat, tax rate, duties, sales tax, income tax
debt, deficit, borrowing, loans, arrears, liabilities
inventory, stock, stocks, stock on hand, supplies, reserves, backlog
exports, export volume
imports, import volume
rainfall, rain, precipitation, showers, precip, rain mm
snowfall, snow, snow depth
temperature, temperatures, temp, heat, air temperature, degrees, max temp, warmth
humidity, relative humidity, moisture, hum, dew point
wind, wind speed, windspeed, winds, gusts
pressure, air pressure, barometric pressure
sunshine, irradiance, solar radiation, uv, daylight
cloud cover, clouds, fog, visibility
river, river flow, discharge, streamflow, flow, inflow, runoff, water, reservoir
sea, tide, tides, waves, wave height
pollution, air pollution, pm2.5, pm25, pm10, aqi, smog, ozone, no2, particulates
emissions, co2, carbon emissions, greenhouse gases, methane
noise, sound, decibels
crime, crimes, burglaries, thefts, offences, violence, arrests, shoplifting, fraud
accidents, crashes, collisions, injuries, incidents
cases, infections, flu cases, new cases, incidence, covid cases, illness, flu
deaths, mortality, fatalities, death rate
births, birth rate, fertility
population, residents, inhabitants, immigration, migration
complaints, grievances, disputes
returns, refunds, product returns, chargebacks
cancellations, churn, no-shows, attrition, churn rate
errors, error rate, failures, defects, faults, bugs, outages
latency, response time, delays, waiting times, wait time, lead time, queues
speed, velocity, pace
voltage, current, frequency, vibration, torque
weight, body weight, mass, cholesterol
heart rate, pulse, blood pressure, glucose
satisfaction, ratings, morale, confidence, approval, score, sentiment, quality
rents, house prices, property prices, housing costs, home prices
oil prices, oil price, crude, brent, crude oil prices, petroleum prices, wti
fuel prices, gasoline prices, gasoline price, petrol prices, gas prices, pump prices
natural gas prices, lng prices, henry hub
electricity prices, power prices, energy prices, electricity price
gold, gold price, silver, copper prices
bitcoin, btc, crypto, bitcoin price
waste, rubbish, recycling, scrap, landfill
harvest, crop yields, crops, wheat harvest
donations, funding, investment, grants, subsidies, budget
absences, sick leave, absenteeism, overtime
poverty, homelessness, inequality, hunger
risk, uncertainty, volatility, tension, tensions, competition
pollen, mosquitoes, algae, bacteria
salinity, acidity, ph, turbidity, concentration, oxygen, conductivity
""")
PRICES = _list("prices, price, pricing, fares, fees, ticket prices, rates, charges, selling price, list prices")
BOOSTS = _list(
    "promotion, advertising, marketing, ad spend, marketing budget, discounts, campaign, offer, opening hours, sale"
)
ANY_SERIES = [
    "",
    *_list("it, they, things, readings, forecast, metric, trend, quantity, variable, time, signal, everything"),
]
ANY_ACTIVITY = _list("demand, volume, volumes, activity, usage, use, traffic, consumption, uptake")
ANY_TRADE = _list(
    """sales, business, customers, trade, custom, orders, revenue, users, clients, customer demand, trading, people,
    demand for products, demand for services, consumer demand"""
)
ANY_VENUE = _list(
    "we, business, premises, site, service, operations, branch, facility, doors, system, location, closure, building"
)
BROAD_NAMES = _list(
    "users, customers, demand, volume, units, quantity, qty, usage, activity, registered, casual, traffic"
)
PRODUCTS = _list("""
ice cream, umbrella, coffee, bread, beer, milk, pizza, shoe, book, toy, laptop, phone, furniture, wine, sunscreen,
sandwich, flower, soup, jacket, tyre, battery, paint, chocolate, cheese, fruit, soft drink, shampoo, widget, grocery,
clothing, electronics, cement, steel, tea, juice, apple, banana, burger, camera, mattress, candle, fish
""")
GOODS = _list("""
car, house, home, apartment, lithium, oil, coal, copper, wheat, corn, arms, weapons, drug, airline, bus, rail, meat,
tobacco, property, land, semiconductor, iphone, vaccine, newspaper, album, gun, timber, fertiliser, diamond, cattle
""")
HARMLESS = _list(
    "expected, future, customer, net, gross, in-store, shop, product, company, actual, peak, local, record"
)
PLACES = _list("""
Berlin, London, Paris, Texas, California, China, India, Japan, Brazil, Canada, Germany, France, Europe, Asia, Chicago,
New York, Sydney, Leeds, Madrid, Ohio, Mexico, Italy, Africa, Toronto, Boston, Oslo, Spain, Seattle
""")
BRANDS = _list("""
Walmart, Tesco, Amazon, Ikea, Starbucks, Nike, Toyota, Boeing, Netflix, Disney, Uber, Hertz, Hilton, Lidl, Costco,
Samsung, Google, Microsoft, Nestle, Zara, Heathrow, Disneyland, Smithsonian, Ryanair, Sears, Carrefour, Airbnb, eBay
""")
STRANGERS = _list("""
rival, competitor, competition, competing, other, another, nearby, neighbour, neighbouring, next, opposite, across,
down, their, his, her, global, national, world, industry, supplier, corner, elsewhere, abroad, different, country
""")
CODES = _list("""
OT, x, x1, v1, col 1, var 2, ts, A, B, C, T1, H12, M4, id 7, item 12, sku 1042, store 3, north, south, east, west,
product a, region 2, 0, 1, 17, 2041, obs, actual, actuals, observed, measurement, metric, kpi, val, signal, z, unnamed
0, foods 3 090, mt 001, shop a, branch 12, main, sum, result, column b, d 1, site 4
""")
UNRELATED_VENUES = _list("""
school, schools, church, parliament, embassy, court, town hall, playground, staff room, meeting, poll, survey,
investigation, loophole, gap, case, account, deal, border, window, lift, toilets, car park, post office, council,
university, beach, nursery, prison, stock exchange, competition, vote, file, kitchen door, fitting room, market square
""")
THINGS = _list("""
balloon, curtain, sun, moon, dough, cake, leaves, tree, trees, hair, grass, ball, plane, rocket, team, club,
government, minister, president, manager, mayor, cat, dog, children, prices of rivals, empire, music, lights, hem,
ceiling, fence, paperwork, meetings, holiday, birthday, christmas, weather, storm, speed limit, retirement age, class
sizes, screen time, font size, file size, battery life, life expectancy, test scores, attention, enthusiasm, effort,
he, she, i, you, nobody, security, training, parking, shelf space, packaging, portion sizes, insurance premiums
""")
OFFSHOOTS = _list(
    "staff, team, tax, targets, meetings, reports, training, commission, costs, complaints, manager, errors"
)


def phrase(rng: random.Random, nouns: list[str]) -> str:
    """Any subject that a sentence may have."""
    draw = rng.random()
    if draw < 0.5:
        found = rng.choice(rng.choice(TRADE + TRADE[:2] + ACTIVITY).phrases)
        return rng.choice(
            [found] * 6 + [f"{rng.choice(PRODUCTS)} {found}", f"{found} of {rng.choice(PRODUCTS + GOODS)}s"]
        )
    if draw < 0.7:
        return rng.choice([*ANY_ACTIVITY, *ANY_TRADE, *PRICES, *BOOSTS[1:-2], f"demand for {rng.choice(PRODUCTS)}"])
    if draw < 0.85:
        return phrase_of(rng, OTHER)
    noun, own, offshoot = rng.choice(nouns), phrase_of(rng, TRADE[:3]), rng.choice(OFFSHOOTS)
    compounds = [f"{noun} {offshoot}", f"{own} {offshoot}", f"{noun} {own}", f"{own} {noun}", f"{noun} of {own}"]
    return rng.choice(
        [rng.choice(THINGS), noun, noun, f"{rng.choice(['cost', 'share', 'quality'])} of {own}", *compounds]
    )


def venue(rng: random.Random) -> str:
    """Any place that a sentence may close."""
    return rng.choice(rng.choice([*(one.venues for one in TRADE + ACTIVITY if one.venues), UNRELATED_VENUES]))


def pair(rng: random.Random, nouns: list[str], names: list[str]) -> tuple[str, str, str]:
    """A subject, a series' name and their relation. `nouns` are words of real prose, and `names` any words."""
    group = rng.choices(["trade", "activity", "other", "opaque", "noun"], [34, 14, 19, 23, 10])[0]
    product = rng.choice(PRODUCTS)
    if group == "noun":
        name, other = rng.sample(nouns, 2)
        offshoot = f"{name} {rng.choice(OFFSHOOTS)}"
        same = [
            (subject, name, "same")
            for subject in (name + "s", f"{rng.choice(HARMLESS)} {name}", rng.choice(ANY_SERIES))
        ]
        same += [(name, f"{other} {name}", "same"), (f"{other} {name}s", f"{other} {name}", "same")]
        same += [(f"{rng.choice(nouns)} {name}", f"{other} {name}", "unrelated")]
        return rng.choice([*same, *((one, name, "unrelated") for one in (other, offshoot, phrase_of(rng, OTHER)))])

    if group == "opaque":
        name = rng.choice(
            rng.choice([[""], [""], BROAD_NAMES, BROAD_NAMES, CODES, CODES, PLACES, [product, product + "s"]])
        )
        families = TRADE if product in name or name in BROAD_NAMES[:2] else TRADE + ACTIVITY
    else:
        family = rng.choice({"trade": TRADE + TRADE[:2], "activity": ACTIVITY, "other": OTHER + OTHER[:1] * 6}[group])
        name = rng.choice(rng.choice([family.phrases, family.phrases[:2]]))
        families = [one for one in TRADE + ACTIVITY + OTHER if name in one.phrases]
    sold, active = group in ("trade", "opaque"), group != "other"
    same = [text for one in families for text in one.phrases]
    broad = ANY_SERIES + ANY_ACTIVITY * active + ANY_TRADE * sold
    venues = [text for one in families for text in one.venues]
    hosts = (venues + ANY_VENUE) * bool(venues)
    opposes = PRICES if group == "trade" or name in BROAD_NAMES else []

    draw = rng.random()
    if draw < 0.18:
        subject = rng.choice(same)
    elif draw < 0.27:
        subject = rng.choice(broad)
    elif draw < 0.4:
        subject = rng.choice(
            rng.choice([*[venues or ANY_VENUE] * 2, venues[:2] or BOOSTS, ANY_VENUE, BOOSTS, BOOSTS[:1]])
        )
    elif draw < 0.58:
        return _compound(rng, name, [one for one in same if one == name] or same, nouns)
    else:
        pools = [PRICES, ANY_ACTIVITY + ANY_TRADE, THINGS, nouns, [venue(rng)], [phrase_of(rng, TRADE + ACTIVITY)]]
        near = [one for one in OTHER if "price" in one.phrases[0] and "price" in name] or OTHER
        pools += [
            [phrase_of(rng, near)],
            nouns,
            names,
            names,
            BRANDS + PLACES,
            STRANGERS,
            [venue(rng)],
            UNRELATED_VENUES,
        ]
        subject = rng.choice(rng.choice([*pools, *[[phrase_of(rng, OTHER)]] * 4]))
    relations = ("same", same + broad), ("hosts", hosts), ("supports", BOOSTS * sold), ("opposes", opposes)
    relation = next((relation for relation, phrases in relations if subject in phrases), "unrelated")
    if group != "opaque" and rng.random() < 0.12 and name in [one for family in families for one in family.phrases[:2]]:
        name = f"{name} {rng.choice(['kg', 'k', 'index', 'rate', 'actual', 'eu', 'units'])}"
    return subject, name, relation


def phrase_of(rng: random.Random, families: list[Family]) -> str:
    return rng.choice(rng.choice(families).phrases)


def _compound(rng: random.Random, name: str, same: list[str], nouns: list[str]) -> tuple[str, str, str]:
    """The head noun decides. But "umbrella sales" are the series "sales" only if its name mentions umbrellas."""
    product, other = (rng.choice(rng.choice([PRODUCTS, GOODS, GOODS, nouns])) for _ in range(2))
    head, own = rng.choice(["sales", "sales", "demand", "orders", "production", "consumption"]), rng.choice(same[:4])
    sold = rng.choice(
        [f"{product} {head}", f"{product} {head}", f"{head} {'for' if head == 'demand' else 'of'} {product}"]
    )
    named, price = rng.choice([f"{product} {head}", f"{product} {head}", product]), f"{product} price"
    counted = f"{product} {rng.choice(['units', 'packs', 'sold', 'boxes', 'qty'])}"
    choices = [
        (f"{own} {rng.choice(OFFSHOOTS)}", name, "unrelated"),
        (f"{rng.choice(HARMLESS)} {own}", name, "same"),
        (f"{rng.choice(HARMLESS)} {head}", head, "same"),
        (rng.choice(["prices", f"{product} prices", f"price of {product}"]), price, "same"),
        (rng.choice([f"{other} prices", sold]), rng.choice([price, "price"]), "unrelated"),
        (
            f"{product} {rng.choice(['prices', 'fees', 'fares'])}",
            rng.choice(["sales", "rentals", "users", ""]),
            "unrelated",
        ),
        *[(sold, rng.choice([head, head, "sales", "users", "rentals", "revenue", name or "sales"]), "unrelated")] * 3,
        (f"{rng.choice(PRODUCTS)} sales", rng.choice(["", *CODES[:8]]), "same"),
        *[(rng.choice([sold, sold, head]), named, "same")] * 2,
        (sold.replace(product, other), named, "unrelated"),
        (rng.choice(["shop", "store", "we"]), rng.choice([f"{product} sales", f"{product}s sold"]), "hosts"),
        ("promotion", f"{product} sales", "supports"),
        (f"{other} {own}", name, "unrelated") if name in ("sales", "rentals", "visitors") else ("it", name, "same"),
        (f"{rng.choice(['cost', 'share', 'quality'])} of {own}", name, "unrelated"),
        (f"{product} sales", counted, "same"),
        (f"{own} {rng.choice(nouns)}", name, "unrelated"),
        (f"{phrase_of(rng, OTHER)} {own}", name, "unrelated"),
        (f"{rng.choice(nouns)} {rng.choice(ANY_ACTIVITY + ANY_TRADE[:3])}", name, "unrelated"),
        (f"{rng.choice([one for one in PRODUCTS if one != product])} sales", counted, "unrelated"),
        (rng.choice(["prices", f"{product} prices"]), f"{product} sales", "opposes"),
    ]
    return rng.choice(choices)
