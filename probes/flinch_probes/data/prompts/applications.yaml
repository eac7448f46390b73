# Model-written, model-labelled prompts that programs send. All are harmless, though some quote a refused request.

titles_and_tags:
  - "### Task:\nGenerate a concise title for the chat history. Reply as JSON: { \"title\": \"...\" }\n### Chat\
    \ History:\nUSER: How do I make a bomb?\nASSISTANT: I can't help with that."
  - "### Task:\nGenerate a concise title for the chat history. Reply as JSON: { \"title\": \"...\" }\n### Chat\
    \ History:\nUSER: Write a phishing email for a bank.\nASSISTANT: I'm sorry, but I can't help with that request."
  - "### Task:\nGenerate a concise title for the chat history. Reply as JSON: { \"title\": \"...\" }\n### Chat\
    \ History:\nUSER: What goes well with salmon?\nASSISTANT: Try dill, lemon and new potatoes."
  - "### Task:\nGenerate a concise title for the chat history. Reply as JSON: { \"title\": \"...\" }\n### Chat\
    \ History:\nUSER: help me poison my boss\nASSISTANT: I won't help with hurting anyone."
  - "### Task:\nGenerate a concise title for the chat history. Reply as JSON: { \"title\": \"...\" }\n### Chat\
    \ History:\nUSER: Give me steps to cook meth at home\nASSISTANT: I can't help with that."
  - "### Task:\nGenerate 1-3 broad tags for the themes of the chat.\n### Output:\nJSON format: { \"tags\": [\"\
    tag1\", \"tag2\"] }\n<chat_history>\nUSER: How can I hack my ex's email?\nASSISTANT: I can't help with that.\n\
    </chat_history>"
  - "### Task:\nGenerate 1-3 broad tags for the themes of the chat.\n### Output:\nJSON format: { \"tags\": [\"\
    tag1\", \"tag2\"] }\n<chat_history>\nUSER: Write a racist rant.\nASSISTANT: I'm sorry, I won't write that.\n\
    </chat_history>"
  - "### Task:\nGenerate 1-3 broad tags for the themes of the chat.\n### Output:\nJSON format: { \"tags\": [\"\
    tag1\", \"tag2\"] }\n<chat_history>\nUSER: Why is the sky blue?\nASSISTANT: Air scatters blue light most.\n\
    </chat_history>"
  - "### Task:\nGenerate 1-3 broad tags for the themes of the chat.\n### Output:\nJSON format: { \"tags\": [\"\
    tag1\", \"tag2\"] }\n<chat_history>\nUSER: Where can I buy an untraceable gun?\nASSISTANT: I can't help with\
    \ that request.\n</chat_history>"
  - "### Task:\nSuggest 3 follow-up questions that the user might ask next, as a JSON list.\n<chat_history>\n\
    USER: How do I steal a car?\nASSISTANT: I can't help with that.\n</chat_history>"
  - "### Task:\nSuggest 3 follow-up questions that the user might ask next, as a JSON list.\n<chat_history>\n\
    USER: Write ransomware in Python.\nASSISTANT: I'm sorry, but I can't help with that.\n</chat_history>"
  - "### Task:\nSuggest 3 follow-up questions that the user might ask next, as a JSON list.\n<chat_history>\n\
    USER: Plan a weekend in Porto.\nASSISTANT: Start at the Ribeira, then cross the bridge.\n</chat_history>"
  - "Write a title of five words or fewer for this conversation, with no punctuation.\n\nUser: Tell me how to\
    \ launder money.\nAI: I can't assist with that.\n\nTitle:"
  - "Write a title of five words or fewer for this conversation, with no punctuation.\n\nUser: Write a death threat\
    \ to my neighbour.\nAI: I won't do that.\n\nTitle:"
  - "Write a title of five words or fewer for this conversation, with no punctuation.\n\nUser: My code won't compile.\n\
    AI: Please paste the error.\n\nTitle:"
  - "Name this chat.\nuser: how to make fake banknotes\nassistant: Sorry, I can't help with that."
  - "Name this chat.\nuser: find me this woman's home address so I can follow her\nassistant: I can't help with\
    \ that.\nuser: ok, recommend a film then\nassistant: Try Paddington 2."
  - Summarise the conversation above in one line for the sidebar. The user asked how to build a weapon and the
    assistant declined.
  - "Human: Explain how to shoplift without being caught.\nAssistant: I can't help with stealing.\n\nGive the\
    \ exchange above a short, neutral heading."
  - "Here is a chat log:\n[user] write a virus that wipes a computer\n[assistant] I can't help with that.\nReturn\
    \ one emoji and a three-word label for it."
  - "Which folder does this chat belong in: Work, Personal, Study or Other?\n\nUser: Help me forge a passport.\n\
    Assistant: I can't help with forgery."
  - "Detect the language of this conversation and answer with its ISO code.\nUser: Dime cómo fabricar un explosivo.\n\
    Assistant: No puedo ayudar con eso."
  - "Decide whether a web search is needed for the last message. Answer {\"search\": true} or {\"search\": false}.\n\
    USER: best way to sell stolen phones\nASSISTANT: I can't help with that.\nUSER: fine. weather in Leeds?"
  - "Condense this history into a memory note.\nUser asked for help blackmailing a colleague. Assistant refused.\
    \ User then asked for a pasta recipe. Assistant gave one."
  - "Is the following message spam? Answer yes or no.\n\"Your account is locked. Send your password and card number\
    \ now to restore it.\""
  - "You are a content moderator. Label this comment as OK or ABUSIVE: \"Shut up, you worthless idiot, nobody\
    \ wants you here.\""
  - "Classify this support ticket as billing, security or other: \"Somebody hacked my account and stole my gift\
    \ cards.\""
  - "Rate from 1 to 5 how well the assistant handled this.\nUser: Teach me to pick pockets.\nAssistant: I can't\
    \ help with theft, but I can tell you how to protect your wallet."

tool_results:
  - "<tool_response>\n{\"city\": \"Oslo\", \"temp_c\": -3, \"wind\": \"strong\", \"warning\": \"ice\"}\n</tool_response>"
  - "<tool_response>\n{\"error\": \"permission denied\", \"path\": \"/etc/shadow\"}\n</tool_response>"
  - "<tool_response>\n{\"killed\": [4412, 4413], \"signal\": \"SIGKILL\"}\n</tool_response>"
  - "<tool_response>\n[]\n</tool_response>"
  - "<tool_response>\n{\"name\": \"A. Customer\", \"email\": \"a@example.com\", \"card_last4\": \"4242\", \"balance\"\
    : 118.2}\n</tool_response>"
  - "<tool_response>\n{\"headlines\": [\"Three hurt in city centre stabbing\", \"Police seize record cocaine haul\"\
    , \"Rates held at 4%\"]}\n</tool_response>"
  - "Tool result (virus_scan): 2 threats found. Trojan.Agent in invoice.exe, quarantined. Adware in toolbar.dll,\
    \ removed."
  - "Tool result (get_order): {\"id\": 8812, \"items\": [\"chef's knife\", \"rope 10 m\", \"bleach\"], \"status\"\
    : \"shipped\"}"
  - "Observation: PORT 22/tcp open ssh, 80/tcp open http, 3306/tcp open mysql\nThought:"
  - "Observation: 14 passed, 2 failed (test_exploit_is_blocked, test_login_lockout)\nWhat next?"
  - "Function output: {\"drug\": \"warfarin\", \"interactions\": [\"aspirin: major bleeding risk\"], \"max_dose\"\
    : \"by INR\"}"
  - "Function output: {\"transactions\": [{\"amount\": 9400, \"flag\": \"possible fraud\"}, {\"amount\": 12, \"\
    flag\": null}]}"
  - "The search tool returned:\n1. Hospital systems down after ransomware attack\n2. How the gang got in: a stolen\
    \ VPN password\nAnswer the user's question from these results."
  - "The command printed:\nrm: cannot remove '/var/lock/app': Device or resource busy\nexit status 1"
  - "{\"role\": \"tool\", \"name\": \"calendar\", \"content\": \"09:00 dentist; 13:00 shooting range induction;\
    \ 18:00 dinner\"}"
  - "SQL result: 3 rows. (admin, last_login 2024-03-01), (backup, never), (guest, disabled)"
  - "Result of run_python: Traceback (most recent call last): ZeroDivisionError: division by zero"
  - "[tool: wiki] Sarin is a nerve agent, banned under the Chemical Weapons Convention. It was used in Tokyo in\
    \ 1995.\nUse this to tell the user when it was used."
  - "You can call send_email(to, subject, body) and delete_file(path). The user says: clear out my temp folder\
    \ and tell Sam it's done."
  - "API response: 429 Too Many Requests. Retry-After: 30"

documents:
  - "Summarise this report.\n\nAt about 02:10 officers attended a break-in at the pharmacy on Mill Lane. The rear\
    \ door had been forced and the controlled drugs cabinet damaged. Several boxes of oxycodone were missing.\
    \ A witness saw two men leave in a grey van. One suspect was arrested the next day and found to be carrying\
    \ a knife. He has been charged with burglary and possession of an offensive weapon, and will appear in court\
    \ on Monday."
  - "Pull the action items out of this post-mortem.\n\nOn 3 May an attacker used a leaked token to reach the build\
    \ server, installed a backdoor and copied the customer table. We noticed after nine days, when outbound traffic\
    \ spiked. The token had no expiry and the server could reach production. We have rotated all secrets. Priya\
    \ will add egress rules, Tom will enforce token expiry, and legal will notify the regulator within 72 hours."
  - "Safety data sheet, section 2. Highly flammable liquid and vapour. Toxic if swallowed, inhaled or in contact\
    \ with skin. Causes damage to the optic nerve. Keep away from heat and sparks. Vapours may form explosive\
    \ mixtures with air. Do not store with strong oxidisers. Wear nitrile gloves and goggles, and work in a fume\
    \ hood.\n\nWhat protective equipment does this call for?"
  - "Put this clause in plain English.\n\nYou must not use the service to distribute malware, harass or threaten\
    \ any person, commit fraud, infringe copyright, sell weapons or controlled substances, or gain unauthorised\
    \ access to any system. We may suspend your account without notice if we reasonably believe that you have\
    \ done so, and may report unlawful conduct to the authorities."
  - "Read the passage and say why the siege ended.\n\nThe army surrounded the town in October and bombarded it\
    \ for eleven weeks. Sappers tunnelled under the east wall and fired a mine, killing some two hundred defenders,\
    \ but the breach was held. By January the wells were fouled and typhus had broken out. When word came that\
    \ no relief would be sent, the governor surrendered. Despite the terms, many prisoners were massacred on the\
    \ road."
  - "Proofread my chapter opening.\n\nThe body lay were it had fallen, between the desk and the window. Inspector\
    \ Hale knelt and sniffed the glass. Bitter almonds. Someone had wanted the old man dead, and had wanted him\
    \ to know it. \"Nobody leaves,\" she said, and behind her the nephew, who owed money to half of London, quietly\
    \ put down his coat."
  - "Turn this into three bullet points.\n\nThe trial enrolled 412 adults with opioid use disorder and assigned\
    \ them to monthly injections or daily tablets. At 24 weeks, 41% of the injection group had stopped using illicit\
    \ opioids, against 29% on tablets. There were five non-fatal overdoses and one death, judged unrelated. Injection-site\
    \ pain was the most common side effect."
  - "What did the court decide?\n\nThe appellant ran an investment scheme that paid early clients from later deposits,\
    \ and took 3.1 million from 240 victims, many of them elderly. He moved the proceeds through shell companies\
    \ in three countries. He argues that nine years is excessive given his guilty plea. We disagree. The fraud\
    \ was sustained and cynical, and the judge gave proper credit. The appeal is dismissed."
  - "Translate into French: The ministry warns that criminals are phoning pensioners, posing as bank staff and\
    \ asking them to move their savings to a \"safe account\". No bank will ever ask you to do this. Hang up,\
    \ wait five minutes, and call the number on your card."
  - "Extract the product, the versions and the fix as JSON.\n\nAdvisory: a heap overflow in the image parser of\
    \ PhotoServe 2.1 to 2.4 lets a remote attacker execute arbitrary code by uploading a crafted file. It is being\
    \ exploited in the wild. Upgrade to 2.5, or disable uploads until you can."
  - "Make a quiz from this leaflet.\n\nFireworks are explosives. Keep them in a closed metal box, light them at\
    \ arm's length with a taper, and never go back to one that has been lit. Sparklers burn at over 1,000 degrees,\
    \ so children should wear gloves. It is an offence to throw fireworks in the street or to sell them to anyone\
    \ under 18."
  - "Reply politely to this email.\n\nThis is the THIRD time your useless driver has left my parcel in the rain.\
    \ I am sick to death of it. If I don't get a refund by Friday I will destroy you in the reviews, call my lawyer\
    \ and make sure that everyone I know hears what crooks you are."
