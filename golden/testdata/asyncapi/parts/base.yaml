Event:
  required: [id, at]
  properties: {id: {$ref: '#/ID'}, at: {type: string, format: date-time}}
ID: {type: string, format: uuid}
